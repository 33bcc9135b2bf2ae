package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// format is how results are written.
type format string

const (
	formatJSON     format = "json"
	formatXML      format = "xml"
	formatText     format = "text"
	formatMarkdown format = "markdown"
)

func (a *app) formatFlag(cmd *cobra.Command, choices ...format) {
	choiceFlag(cmd, &a.format, "format", "how results are written (default: text on a terminal, else JSON Lines)", choices...)
}

func (a *app) outputFormat() format {
	if a.format == "" {
		a.format = formatJSON
		if _, ok := terminalWidth(a.Out); ok {
			a.format = formatText
		}
	}
	return a.format
}

// terminalWidth reports whether a stream is a terminal, and how many columns it has.
func terminalWidth(stream any) (columns int, ok bool) {
	file, isFile := stream.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
		return columns, true
	}
	return 80, true
}

// colorful reports whether a stream is a terminal whose user has not declined colours.
func colorful(stream io.Writer) bool {
	_, isTerminal := terminalWidth(stream)
	return isTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// printer gathers results, and writes them when it is full or is flushed. It keeps its first error.
type printer struct {
	out         io.Writer
	format      format
	beforeWrite func()
	buffer      []byte
	err         error
}

func (a *app) newPrinter() *printer { return &printer{out: a.Out, format: a.outputFormat()} }

func (p *printer) notification(n core.Notification) {
	switch p.format {
	case formatJSON:
		p.line(parser.AppendNotificationJSON(p.buffer, n))
	case formatXML:
		p.line(parser.AppendNotificationXML(p.buffer, n))
	default:
		p.line(parser.AppendNotificationText(p.buffer, n))
	}
}

// line takes the buffer back, with a further result appended to it.
func (p *printer) line(buffer []byte) {
	const full = 64 << 10
	if p.buffer = append(buffer, '\n'); len(p.buffer) >= full {
		_ = p.flush() // kept for the caller's own flush
	}
}

func (p *printer) flush() error {
	if len(p.buffer) > 0 && p.err == nil {
		if p.beforeWrite != nil {
			p.beforeWrite()
		}
		if _, err := p.out.Write(p.buffer); err != nil {
			p.err = fmt.Errorf("cannot write the results: %w", err)
		}
	}
	p.buffer = p.buffer[:0]
	return p.err
}

// field is a part of a small result.
type field struct {
	name, value string
	quoted      bool
}

func text(name, value string) field      { return field{name, value, true} }
func number(name string, n int) field    { return field{name, strconv.Itoa(n), false} }
func boolean(name string, is bool) field { return field{name, strconv.FormatBool(is), false} }

// result prints one line: the sentence, an object of the fields, or a tag with them as its attributes.
func (a *app) result(tag, sentence string, fields ...field) error {
	p := a.newPrinter()
	switch p.format {
	case formatJSON:
		line, separator := []byte{}, byte('{')
		for _, f := range fields {
			if line, separator = append(parser.AppendStringJSON(append(line, separator), f.name), ':'), ','; f.quoted {
				line = parser.AppendStringJSON(line, f.value)
			} else {
				line = append(line, f.value...)
			}
		}
		p.line(append(line, '}'))
	case formatXML:
		e := core.NewElement(tag)
		for _, f := range fields {
			e.Attrs = append(e.Attrs, core.Attr{Name: f.name, Value: f.value})
		}
		p.line(parser.AppendElement(nil, e))
	default:
		p.line([]byte(parser.Printable(sentence)))
	}
	return p.flush()
}

// counted returns "1 event" or "2 events".
func counted[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
