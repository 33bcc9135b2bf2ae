// Package lines is the codec for plain logs: it makes an event of each line, and takes attributes out of it
// with regular expressions.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"path"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// MediaType is the content type of a log.
const MediaType = "text/x-log"

// wholeLine is the attribute that holds the text.
const wholeLine = "line"

// Codec reads logs by the patterns that a configuration gives.
var Codec = core.Codec{
	Name:    "lines",
	Doc:     "Reads each line of a .log file, or of a text/x-log request, as an event with the attribute line.",
	Example: `<codec use="lines"><pattern><![CDATA[^(?<level>[A-Z]+) took (?<ms>\d+)ms]]></pattern></codec>`,
	Params: core.Params{
		core.String("pattern").Repeated().Doc("An RE2 expression. The first that matches a line gives it an untyped attribute for each named group."),
		core.Choice("unmatched", "keep", "skip").Default("keep").Doc("What becomes of a line that no pattern matches."),
	},
	New: func(s *core.Setup) (core.Format, error) {
		g := grammar{skipUnmatched: s.String("unmatched") == "skip"}
		var problems error
		for i, text := range s.Strings("pattern") {
			pattern, err := compile(text)
			if err != nil {
				problems = errors.Join(problems, s.Errorf("pattern", "pattern %d %v", i+1, err))
			}
			g.patterns = append(g.patterns, pattern)
		}
		if g.skipUnmatched && len(g.patterns) == 0 {
			problems = s.Errorf("unmatched", "with no pattern, every line would be skipped")
		}
		return g.format(), problems
	},
}

// Plain is the format of [Codec] with no patterns.
var Plain = grammar{}.format()

func compile(text string) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(text)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, errors.New("is not valid RE2: " + fault.Code.String() + " in " + core.Quote(fault.Expr))
	} else if err != nil {
		return nil, err
	}
	if slices.Contains(pattern.SubexpNames(), wholeLine) {
		return nil, errors.New(`has a group named "line", which is the attribute of the whole line`)
	}
	return pattern, nil
}

type grammar struct {
	patterns      []*regexp.Regexp
	skipUnmatched bool
}

func (g grammar) format() core.Format {
	return core.Format{Claims: claims, Read: func(r io.Reader, in core.Input) core.EventReader { return newReader(r, in, g) }}
}

// bracketedLog begins like JSON or XML and is neither: "[2026-01-05 …]", "[INFO]", or syslog's "<34>".
var bracketedLog = regexp.MustCompile(`^\s*(\[ *\w|<\d)`)

// claims leaves a .log file that holds JSON or XML to those formats.
func claims(in core.Input, head []byte) bool {
	if in.ContentType != "" {
		mediaType, _, _ := strings.Cut(in.ContentType, ";")
		return strings.EqualFold(strings.TrimSpace(mediaType), MediaType)
	}
	return strings.EqualFold(path.Ext(in.Name), ".log") &&
		(bracketedLog.MatchReader(bufio.NewReader(parser.PlainReader(bytes.NewReader(head), core.Input{}))) ||
			!parser.JSON.Claims(in, head) && !parser.XML.Claims(in, head))
}

// event returns nil for a line that is skipped.
func (g grammar) event(line string) *core.Event {
	var fields []core.Field
	matched := slices.ContainsFunc(g.patterns, func(pattern *regexp.Regexp) bool {
		groups := pattern.FindStringSubmatch(line)
		for i, text := range groups {
			if name := pattern.SubexpNames()[i]; name != "" && text != "" {
				fields = append(fields, core.Field{Name: name, Value: core.UntypedValue(text)})
			}
		}
		return groups != nil
	})
	if !matched && g.skipUnmatched {
		return nil
	}
	return &core.Event{Fields: append(fields, core.Field{Name: wholeLine, Value: core.StringValue(line)})}
}
