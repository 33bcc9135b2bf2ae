package main

import "github.com/espalier-pubsub/espalier/core"

// Stamp is an input filter.
var Stamp = core.InputFilter{
	Name:    "stamp",
	Doc:     "Gives each event the attribute site.",
	Example: `<filter use="stamp" site="north"/>`,
	Params:  core.Params{core.String("site").Default("here").Doc("The value.")},
	New: func(s *core.Setup) (core.Admit, error) {
		site := core.StringValue(s.String("site"))
		return func(_ *core.Tx, e *core.Event) (*core.Event, error) { return e.With("site", site), nil }, nil
	},
}

// Redact is an output filter.
var Redact = core.OutputFilter{
	Name:    "redact",
	Doc:     "Keeps the attribute card out of notifications, though subscriptions can test it.",
	Example: `<filter use="redact"/>`,
	New: func(*core.Setup) (core.Release, error) {
		return func(_ *core.Subscription, events []*core.Event) (released []*core.Event, err error) {
			for _, e := range events {
				released = append(released, e.Without("card"))
			}
			return released, nil
		}, nil
	},
}
