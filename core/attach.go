package core

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
)

// Filters returns those that [Broker.StartFilter] can run: the selected ones, the spares of packs, and the
// others that the plan knows. Of two with one name, it returns the input filter.
func (b *Broker) Filters() (filters []Component) {
	g := b.current.Load()
	var all []Component
	for _, c := range g.choices {
		all = append(append(all, c.component), c.spares...)
	}
	all = append(all, g.plan.Known.components...)
	for _, kind := range []Kind{KindInputFilter, KindOutputFilter} {
		for _, c := range all {
			d := c.Declaration()
			if d.Kind == kind && !slices.ContainsFunc(filters, func(f Component) bool { return f.Declaration().Name == d.Name }) {
				filters = append(filters, c)
			}
		}
	}
	return filters
}

// LooseFilter is a filter that runs outside the broker's chains, on the events that its owner gives it.
type LooseFilter struct{ instance *instance }

// StartFilter sets up and starts one use of an input or output filter. Its parameters may have come from a
// client, so it can read files only inside a folder, or none if that is empty.
func (b *Broker) StartFilter(ctx context.Context, filter Component, params *Element, folder string) (*LooseFilter, error) {
	d, g := filter.Declaration(), b.current.Load()
	if !d.Kind.isFilter() {
		return nil, Errorf(CodeBadValue, "the %s is not a filter", d)
	}
	args, err := bind("the "+d.String(), d.Params, params, d.Children)
	if err != nil {
		return nil, err
	}
	for _, need := range d.Rules.Needs {
		if !slices.ContainsFunc(g.choices, func(c *choice) bool { return c.answersTo(need) }) {
			return nil, Errorf(CodeMissingNeed, "the %s needs %s, which the configuration does not select", d, Quote(need))
		}
	}
	scope := *g
	scope.instances, scope.confined, scope.folder = slices.Clip(g.instances), true, folder
	c := &choice{Declaration: d, component: filter, args: args}
	if err := b.setUp(&scope, &generation{}, c); err != nil {
		return nil, err
	}
	f := &LooseFilter{c.instance}
	if err := c.instance.start(ctx); err != nil {
		return nil, errors.Join(err, f.Stop(ctx))
	}
	c.instance.launch(b.log)
	return f, nil
}

// confine returns the path of a file that a loose filter names.
func (g *generation) confine(named string, at Position) (string, error) {
	switch {
	case !g.confined:
		return named, nil
	case g.folder == "":
		return "", at.Errorf(CodeDenied, "cannot read %s: no folder is configured for the files of such filters", Quote(named))
	case !filepath.IsLocal(named):
		return "", at.Errorf(CodeDenied, "cannot read %s: it is outside the folder for filters' files", Quote(named))
	}
	return filepath.Abs(filepath.Join(g.folder, named))
}

// Pass returns what the filter makes of an event, which is nil if it drops it. An output filter is told that
// the event is for a subscription; given nil, it sees an anonymous one.
func (f *LooseFilter) Pass(tx *Tx, to *Subscription, e *Event) (passed *Event, err error) {
	err = guard("it", func() (err error) {
		if admit, ok := f.instance.value.(Admit); ok {
			passed, err = admit(tx, e)
			return err
		}
		if to == nil {
			to = &Subscription{engine: tx.engine}
		}
		released, err := f.instance.value.(Release)(to, []*Event{e})
		if len(released) > 0 {
			passed = released[0]
		}
		return err
	})
	switch {
	case errors.Is(err, ErrDuplicate):
		return nil, nil
	case err != nil:
		return nil, Errorf(CodeOf(err), "refused by the %s: %w", f.instance.Declaration, err)
	}
	return passed, nil
}

// Stop releases the filter, which must not be in use.
func (f *LooseFilter) Stop(ctx context.Context) error { return stopAll(ctx, []*instance{f.instance}) }
