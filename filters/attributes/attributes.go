// Package attributes has the filters that set, rename and remove attributes, of events on their way in or of
// notifications on their way out.
package attributes

import (
	"github.com/espalier-pubsub/espalier/core"
)

// The input filters, which change what every subscription sees.
var (
	Set    = set.input()
	Rename = rename.input()
	Remove = remove.input()
)

// The output filters, which change what subscribers get after their subscriptions have seen the whole event.
var (
	SetOutput    = set.output()
	RenameOutput = rename.output()
	RemoveOutput = remove.output()
)

// change returns a changed copy of an event, or the event itself if there is nothing to do.
type change func(*core.Event) (*core.Event, error)

// edit is what an input filter and its twin on the way out have in common.
type edit struct {
	name, doc, example string
	params             core.Params
	build              func(*core.Args) (change, error)
}

var rules = core.Rules{Breaks: core.IntactContent}

func (ed edit) input() core.InputFilter {
	return core.InputFilter{
		Name: ed.name, Doc: ed.doc + " of each event that is published.", Example: ed.example, Params: ed.params, Rules: rules,
		New: func(s *core.Setup) (core.Admit, error) {
			apply, err := ed.build(s.Args)
			return func(_ *core.Tx, e *core.Event) (*core.Event, error) { return apply(e) }, err
		},
	}
}

func (ed edit) output() core.OutputFilter {
	return core.OutputFilter{
		Name: ed.name, Doc: ed.doc + " of each event that is delivered.", Example: ed.example, Params: ed.params, Rules: rules,
		New: func(s *core.Setup) (core.Release, error) {
			apply, err := ed.build(s.Args)
			return ReleaseChanged(apply), err
		},
	}
}

// ReleaseChanged makes an output filter of a function that returns a changed copy of an event, and depends on
// the event alone. It is called once for all the subscribers of a step, who share the copy and its encoding.
func ReleaseChanged(apply func(*core.Event) (*core.Event, error)) core.Release {
	type outcome struct {
		alone []*core.Event
		err   error
	}
	changed := core.NewMemo(func(e *core.Event) outcome {
		e, err := apply(e)
		return outcome{[]*core.Event{e}, err}
	})
	return func(_ *core.Subscription, events []*core.Event) ([]*core.Event, error) {
		if len(events) == 1 {
			o := changed.Of(events[0])
			return o.alone, o.err
		}
		released := make([]*core.Event, len(events))
		for i, e := range events {
			o := changed.Of(e)
			if o.err != nil {
				return nil, o.err
			}
			released[i] = o.alone[0]
		}
		return released, nil
	}
}
