// Package configuration is the protocol that shows and changes the configuration of a running service.
package configuration

import (
	"context"
	"math"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// Editor is a [core.Reconfigurer] that also takes changes as trees, so that problems keep their places in the
// message and no change is lost between another's reading and writing.
type Editor interface {
	core.Reconfigurer
	// Replace runs another <architecture>, or changes nothing and says why.
	Replace(ctx context.Context, architecture *core.Element) error
	// Amend takes some children of <architecture> or of its sections out and puts others in, as one change.
	Amend(ctx context.Context, remove, add []*core.Element) error
}

var someEntries = core.Arity{Min: 1, Max: core.Unbounded, Of: core.OfElements}

// Configuration is the <configuration> protocol. It answers with the configuration that is then in force.
var Configuration = core.Protocol{
	Tag:     "configuration",
	Doc:     "Answers an administrator with the running configuration, after replacing it or adding and removing components if asked to.",
	Example: `<configuration><add><inputFilters><filter use="dedupe"/></inputFilters></add></configuration>`,
	Params: core.Params{
		core.Part("architecture").Holding(core.Anything).Doc("A whole configuration to run instead."),
		core.Part("remove").Holding(someEntries).Repeated().Doc("Entries to take out, written inside their sections, with enough attributes to tell each from the others."),
		core.Part("add").Holding(someEntries).Repeated().Doc("Entries to put in, written inside their sections. Each goes last, or where one of the same component is removed."),
	},
	Handle: handle,
}

func handle(r *core.Request) (*core.Element, error) {
	if err := r.Session.Authorize(core.Access{Action: core.ActionAdminister, Name: "configuration"}); err != nil {
		return nil, err
	}
	editor, ok := r.Session.Broker().Reconfigurer().(Editor)
	if !ok {
		return nil, core.Errorf(core.CodeUnavailable, "this broker was not started from a configuration")
	}
	if err := edit(r, editor); err != nil {
		return nil, err
	}
	running, err := parser.Document("", editor.Configuration(), core.Limits{Depth: math.MaxInt32}) // its depth was checked on the way in
	if err != nil {
		return nil, err
	}
	return core.NewElement("configuration").Add(running), nil
}

func edit(r *core.Request, editor Editor) error {
	whole, remove, add := r.Part("architecture"), entries(r, "remove"), entries(r, "add")
	switch amended := len(remove)+len(add) > 0; {
	case whole != nil && amended:
		return core.Errorf(core.CodeBadStructure, "<configuration> holds either a whole <architecture>, or <add> and <remove>")
	case whole != nil:
		return editor.Replace(r.Context, whole.Element())
	case amended:
		return editor.Amend(r.Context, remove, add)
	}
	return nil
}

func entries(r *core.Request, part string) (all []*core.Element) {
	for _, p := range r.Parts(part) {
		all = append(all, p.Rest()...)
	}
	return all
}
