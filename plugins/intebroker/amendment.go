package intebroker

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/protocol/configuration"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

func isService(c core.Component, name string) bool {
	d := c.Declaration()
	return d.Kind == core.KindService && d.Name == name
}

func selects(b *core.Broker, service string) bool {
	return slices.ContainsFunc(b.Components(), func(c core.Component) bool { return isService(c, service) })
}

// settingsOf returns the parameters of each use of a service: its defaults, if only a pack selects it.
func settingsOf(b *core.Broker, service string) (all []*core.Args) {
	uses := slices.DeleteFunc(slices.Clone(b.Plan().Uses), func(use core.Use) bool { return !isService(use.Component, service) })
	for _, c := range b.Components() {
		if len(uses) == 0 && isService(c, service) {
			uses = append(uses, core.Use{Component: c})
		}
	}
	for _, use := range uses {
		d := use.Component.Declaration()
		if args, err := d.Params.Bind(cmp.Or(use.Args, core.NewElement(service)), d.Children); err == nil {
			all = append(all, args)
		}
	}
	return all
}

// amendment gathers a change to the entries of the running configuration.
type amendment struct {
	running     *core.Element
	remove, add []*core.Element
}

// amending returns the action that makes a change and puts it in force.
func amending(change func(a *amendment, args *core.Args) error) func(*panel.Request, *core.Args) (string, error) {
	return func(r *panel.Request, args *core.Args) (string, error) {
		editor, ok := r.Session.Broker().Reconfigurer().(configuration.Editor)
		if !ok {
			return "", core.Errorf(core.CodeUnavailable, "this service was not started from a configuration")
		}
		running, err := parser.Document("", editor.Configuration(), core.Limits{Depth: math.MaxInt32})
		if err != nil {
			return "", err
		}
		a := &amendment{running: running}
		if err := change(a, args); err != nil {
			return "", err
		}
		if len(a.remove)+len(a.add) == 0 {
			return "Nothing has changed.", nil
		}
		var problems []error
		for _, p := range core.Problems(editor.Amend(r.Context, a.remove, a.add)) {
			problems = append(problems, &core.Error{Code: p.Code, Message: p.Message}) // its place is in a text that the user has not seen
		}
		return "The options are in force.", errors.Join(problems...)
	}
}

// entry is a tag that selects a component.
type entry struct {
	*core.Element
	section string // the tag round it, if it is not a child of <architecture>
}

func (e entry) inSection(tag *core.Element) *core.Element {
	if e.section == "" {
		return tag
	}
	return core.NewElement(e.section).Add(tag)
}

// find returns the entries that select a component. If the tag is not empty, they must have it.
func (a *amendment) find(tag, component string) (found []entry) {
	consider := func(e entry) {
		use, _ := e.Attr("use")
		named := strings.EqualFold(strings.TrimSpace(use), component) || e.section == "" && e.Is(component)
		if named && (tag == "" || e.Is(tag)) {
			found = append(found, e)
		}
	}
	for _, child := range a.running.Children {
		consider(entry{child, ""})
		for _, inner := range child.Children {
			consider(entry{inner, child.Name})
		}
	}
	return found
}

func (a *amendment) drop(tag, component string) (dropped []*core.Element) {
	for _, e := range a.find(tag, component) {
		a.remove, dropped = append(a.remove, e.inSection(e.Element)), append(dropped, e.Element)
	}
	return dropped
}

func (a *amendment) addService(e *core.Element) {
	a.add = append(a.add, core.NewElement("services").Add(e))
}

// without returns a copy of an entry that lacks a parameter, be that an attribute or a child.
func without(e *core.Element, param string) *core.Element {
	rest := e.Without(param)
	rest.Children = slices.DeleteFunc(slices.Clone(rest.Children), func(child *core.Element) bool { return child.Is(param) })
	return rest
}
