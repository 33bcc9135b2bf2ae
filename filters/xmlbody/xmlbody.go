// Package xmlbody has what the filters on XML bodies share: which events they work on, and the files that they read.
package xmlbody

import (
	"bytes"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/libxml2"
)

// Params returns the parameters that [Files] and [Scope] read. The file is of the kind, such as "schema".
func Params(kind string) core.Params {
	return core.Params{
		core.String("file").Required().Doc("The " + kind + ", relative to the configuration."),
		core.String("include").Repeated().Doc("Another file that the " + kind + " refers to. No file that is not named here is read."),
		core.String("topic").Doc("Only events on this topic, in which a * segment is any one segment and a final ** any number of them."),
	}
}

// Files reads the main file and those that it may refer to, unless this build could not use them.
func Files(s *core.Setup) (main libxml2.File, others []libxml2.File, err error) {
	if !libxml2.Available {
		return main, nil, libxml2.ErrUnavailable
	}
	if main.Name, main.Text, err = s.ReadFile("file"); err != nil {
		return main, nil, err
	}
	paths, contents, err := s.ReadFiles("include")
	for i, path := range paths {
		others = append(others, libxml2.File{Name: path, Text: contents[i]})
	}
	return main, others, err
}

// Scope returns the test of whether an event is on the filter's topic. If none was given, every event is.
func Scope(a *core.Args) (func(*core.Event) bool, error) {
	if !a.Has("topic") {
		return func(*core.Event) bool { return true }, nil
	}
	matches, err := core.TopicPattern(a.String("topic"))
	if err != nil {
		return nil, a.Errorf("topic", "%w", err)
	}
	return func(e *core.Event) bool { return matches(e.Topic) }, nil
}

// Has reports whether an event has a body that is declared as XML or, with no content type, begins as XML does.
func Has(e *core.Event) bool {
	mediaType, _, _ := strings.Cut(strings.ToLower(e.ContentType), ";")
	if mediaType = strings.TrimSpace(mediaType); mediaType != "" {
		return len(e.Body) > 0 && (strings.HasSuffix(mediaType, "/xml") || strings.HasSuffix(mediaType, "+xml"))
	}
	const marksAndBlanks = "\x00\t\n\r \xbb\xbf\xef\xfe\xff"
	start := e.Body
	for len(start) > 0 && strings.IndexByte(marksAndBlanks, start[0]) >= 0 {
		start = start[1:]
	}
	return bytes.HasPrefix(start, []byte("<"))
}

// Describe puts the problems of a body, or of a stylesheet at work, in one line. Their places are part of the
// text, so that nobody takes them for places in the request.
func Describe(err error) string {
	var all []string
	for _, p := range core.Problems(err) {
		if p.File == "" && p.Line > 0 {
			all = append(all, "line "+strconv.Itoa(p.Line)+" of the body: "+p.Message)
		} else if p.File != "" {
			all = append(all, core.Position{File: filepath.Base(p.File), Line: p.Line}.String()+": "+p.Message)
		} else {
			all = append(all, p.Message)
		}
	}
	return strings.Join(all, "; ")
}
