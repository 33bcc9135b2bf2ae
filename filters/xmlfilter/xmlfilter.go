// Package xmlfilter has what the filters on libxml2 share: their files, their topic, and the form of their refusals.
package xmlfilter

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/libxml2"
)

// Params returns a timeout and the parameters that [Files] and [Scope] read. The file is of the kind, such as "schema".
func Params(kind string) core.Params {
	return core.Params{
		core.String("file").Required().Doc("The " + kind + ", relative to the configuration."),
		core.String("include").Repeated().Doc("Another file that the " + kind + " refers to. No file that is not named here is read."),
		core.String("topic").Doc("Only events on this topic, in which a * segment is any one segment and a final ** any number of them."),
		core.Duration("timeout").Positive().Default("500ms").Doc("Processor time for one event."),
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

// Describe puts the problems of a body, or of a stylesheet at work, in one line. Their places are part of the
// text, so that nobody takes them for places in the request.
func Describe(err error) string {
	var all []string
	for _, p := range core.Problems(err) {
		text := strings.TrimSuffix(p.Message, ".")
		if p.File != "" {
			text = core.Position{File: filepath.Base(p.File), Line: p.Line}.String() + ": " + text
		} else if p.Line > 0 {
			text = "line " + strconv.Itoa(p.Line) + " of the body: " + text
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}
