package router

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// AdmissionFilter is the name of the pack's own input filter, which cannot be attached to anything.
const AdmissionFilter = "knownow"

// filter is one that is attached to a topic or a route. The nil filter passes everything.
type filter struct {
	running *core.LooseFilter
	fault   error // why one from the store did not start again; it passes nothing
	stopped sync.Once
}

func (f *filter) pass(tx *core.Tx, to *core.Subscription, e *core.Event) (*core.Event, error) {
	switch {
	case f == nil:
		return e, nil
	case f.fault != nil:
		return nil, f.fault
	}
	passed, err := f.running.Pass(tx, to, e)
	if passed != nil && (passed.Topic != e.Topic || passed.Recipient != e.Recipient) { // it would do so in the publisher's name
		return nil, core.Errorf(core.CodeDenied, "an attached filter may not readdress an event; a route can")
	}
	return passed, err
}

// passAlone returns the slice itself if its one event is unchanged.
func (f *filter) passAlone(tx *core.Tx, to *core.Subscription, alone []*core.Event) ([]*core.Event, error) {
	switch e, err := f.pass(tx, to, alone[0]); e {
	case nil:
		return nil, err
	case alone[0]:
		return alone, nil
	default:
		return []*core.Event{e}, nil
	}
}

// attachable returns the filters that a client may name.
func (r *Router) attachable() []core.Component {
	return slices.DeleteFunc(r.broker.Filters(), func(c core.Component) bool { return c.Declaration().Name == AdmissionFilter })
}

// startFilter starts the one that the headers name, if they do. The session is nil if they come from the store.
// Replaced is as for countFilter.
func (r *Router) startFilter(ctx context.Context, session *core.Session, headers wire.Form, replaced func() *filter) (*filter, error) {
	name := headers.Get(wire.FilterName)
	if _, bare, found := strings.Cut(name, wire.Filters[1:]+"/"); found {
		name = bare
	} else if name == "" {
		return nil, nil
	}
	component, err := r.findFilter(name)
	if err != nil {
		return nil, err
	}
	params, err := filterParams(component.Declaration(), headers.Get(wire.FilterParams), r.broker.Limits())
	if err == nil && session != nil && MayAdminister(session) != nil {
		err = checkForAnyone(component.Declaration(), params)
	}
	if err != nil {
		return nil, err
	}
	f := &filter{}
	if err = r.countFilter(ctx, replaced); err == nil {
		f.running, err = r.broker.StartFilter(ctx, component, params, r.settings.Load().FilterFolder)
	}
	if err != nil {
		r.filters.Add(-1)
		return nil, core.Errorf(core.CodeOf(err), "cannot attach the filter %s: %w", core.Quote(name), err)
	}
	return f, nil
}

// countFilter counts one more, even if it refuses it. A filter starts before the one that it replaces stops, so
// such ones may double the limit for a moment. Replaced finds that one, if there is any, in a transaction.
func (r *Router) countFilter(ctx context.Context, replaced func() *filter) error {
	most := r.settings.Load().Filters
	excess := r.filters.Add(1) - int64(most)
	if excess <= 0 {
		return nil
	}
	return r.broker.Update(ctx, func(*core.Tx) error {
		if old := replaced(); old != nil && old.running != nil && excess <= int64(most) {
			return nil
		}
		return OverLimit("the number of attached filters", "filters", strconv.Itoa(most))
	})
}

func (r *Router) findFilter(name string) (core.Component, error) {
	var names []string
	for _, c := range r.attachable() {
		if names = append(names, c.Declaration().Name); strings.EqualFold(c.Declaration().Name, name) {
			return c, nil
		}
	}
	return nil, core.Errorf(core.CodeUnknownComponent, "%s names no filter: %s%s", wire.FilterName, core.Quote(name), core.Suggest(name, names))
}

// filterParams reads kn_filterparams: a tag as in a configuration, a form, or the value of the first parameter.
func filterParams(d core.Declaration, text string, limits core.Limits) (*core.Element, error) {
	params := core.NewElement("filter")
	switch {
	case strings.HasPrefix(strings.TrimSpace(text), "<"):
		written, err := parser.Document(wire.FilterParams, []byte(text), limits)
		if err != nil {
			return nil, err
		}
		return written.Without("use"), nil
	case text != "" && !strings.Contains(text, "=") && len(d.Params) > 0:
		return core.NewElement("filter", d.Params[0].Spec().Name, text), nil
	}
	form, err := wire.ParseForm(text, &limits)
	for _, p := range form {
		params.Attrs = append(params.Attrs, core.Attr{Name: p.Name, Value: p.Value})
	}
	return params, err
}

// checkForAnyone refuses what is for administrators: a privileged filter, and raising a filter's limits, since
// it runs on the broker's own time.
func checkForAnyone(d core.Declaration, params *core.Element) error {
	if d.Rules.Privileged {
		return core.Errorf(core.CodeDenied, "only an administrator may attach the %s, which changes data beyond its topic", d)
	}
	args, err := d.Params.Bind(params, d.Children)
	if err != nil {
		return err
	}
	for _, p := range d.Params {
		spec := p.Spec()
		if spec.Default == "" || !spec.Positive || !args.Has(spec.Name) {
			continue
		}
		usual, _ := core.Params{p}.Bind(core.NewElement("filter"), core.Arity{})
		if order, _ := args.Value(spec.Name).Compare(usual.Value(spec.Name)); order > 0 {
			return core.Errorf(core.CodeDenied, "only an administrator may raise %s of the %s above %s", spec.Name, d, spec.Default)
		}
	}
	return nil
}

func (r *Router) stopFilter(f *filter) {
	if f == nil || f.running == nil {
		return
	}
	f.stopped.Do(func() {
		r.filters.Add(-1)
		r.spawn(func() {
			if err := f.running.Stop(context.WithoutCancel(r.ctx)); err != nil {
				r.log.Warn("a filter did not stop cleanly", "error", err)
			}
		})
	})
}
