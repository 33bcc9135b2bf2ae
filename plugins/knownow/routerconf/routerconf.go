// Package routerconf turns the Event Router's knrouter.conf into a configuration. The file is a Tcl script; it
// is read, and never run.
package routerconf

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

var telltale = regexp.MustCompile(`(^|[\r\n])[\t\p{Zs}]*(ns_section|ns_param|set)[\t\p{Zs}]`)

// Is reports whether a text is a knrouter.conf, and not XML.
func Is(text []byte) bool {
	script, err := io.ReadAll(parser.PlainReader(bytes.NewReader(text), core.Input{}))
	return err == nil && !bytes.HasPrefix(bytes.TrimSpace(script), []byte("<")) && telltale.Match(script)
}

// Translation is what a knrouter.conf means here.
type Translation struct {
	// Ignored has a line for each parameter or command that has no effect, with its place and the reason.
	Ignored []string

	listeners []*core.Element
	tags      []*core.Element // <limits> and <service>
}

// Translate reads a knrouter.conf. The error joins every problem, each with its line.
func Translate(name string, text []byte) (*Translation, error) {
	source, err := parser.PlainText(name, text)
	if err != nil {
		return nil, err
	}
	s := &script{text: source, at: core.Position{File: name, Line: 1}, variables: map[string]word{"homedir": {text: home}}}
	r := &reading{Translation: &Translation{}, name: name, service: core.NewElement("service", "use", "knownow"), given: map[string]setting{}}
	for count := 0; ; count++ {
		st, err := s.next()
		switch {
		case err != nil:
			return nil, err
		case count == mostStatements:
			return nil, st.at.Errorf(core.CodeTooLarge, "the file may have %d commands, and this is one more", mostStatements)
		case len(st.words) == 0:
			r.finish()
			return r.Translation, errors.Join(r.problems...)
		}
		r.obey(s, st)
	}
}

const mostStatements = 5000

// Configuration returns the document that runs the standard pack with the file's settings.
func (t *Translation) Configuration() []byte {
	root := core.NewElement("architecture").Add(core.NewElement("pack", "use", "standard")).Add(t.listeners...)
	return t.merge(root)
}

// Onto returns a running configuration with the file's settings. What the file cannot say stays as it is, and so
// do the listeners, which change only with a restart.
func (t *Translation) Onto(running []byte) ([]byte, error) {
	root, err := parser.Document("", running, core.Limits{})
	if err != nil {
		return nil, err
	}
	if len(t.listeners) > 0 {
		t.Ignored = append(t.Ignored, "ignored the address, the ports and the certificate: a listener changes only with a restart")
	}
	return t.merge(root), nil
}

func (t *Translation) merge(root *core.Element) []byte {
	for _, tag := range t.tags {
		var replaced []string
		if use, _ := tag.Attr("use"); use == "knownow" {
			replaced = serviceParameters()
		}
		overlay(root, tag, replaced)
	}
	return append(parser.AppendIndented(nil, root), '\n')
}

// Replace returns a running configuration in which what a tag selects has the tag's children as parameters, and
// no others of these names.
func Replace(running []byte, tag *core.Element, names []string) ([]byte, error) {
	root, err := parser.Document("", running, core.Limits{})
	if err != nil {
		return nil, err
	}
	overlay(root, tag, names)
	return append(parser.AppendIndented(nil, root), '\n'), nil
}

func overlay(root, tag *core.Element, replaced []string) {
	old := find(root, tag)
	if old == nil {
		if tag.Is("service") {
			tag = core.NewElement("services").Add(tag)
		}
		root.Add(tag)
		return
	}
	for _, child := range tag.Children {
		replaced = append(replaced, child.Name)
	}
	old.Attrs = old.Without(replaced...).Attrs
	old.Children = append(slices.DeleteFunc(old.Children, func(e *core.Element) bool { return slices.ContainsFunc(replaced, e.Is) }), tag.Children...)
}

// find returns the tag of a configuration that selects what another does.
func find(root, like *core.Element) *core.Element {
	wanted, _ := like.Attr("use")
	for _, section := range root.Children {
		for _, e := range append([]*core.Element{section}, section.Children...) {
			if use, _ := e.Attr("use"); e.Is(like.Name) && strings.EqualFold(use, wanted) && (e == section || section.Is("services")) {
				return e
			}
		}
	}
	return nil
}
