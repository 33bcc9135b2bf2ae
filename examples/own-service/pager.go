package main

import (
	"sync/atomic"

	"github.com/espalier-pubsub/espalier/core"
)

// muting is what the policy and the protocol share. Protocols are called concurrently, hence the atomic.
type muting struct{ on atomic.Bool }

var needsMuting = core.Rules{Brings: []core.Component{core.Service{
	Name:    "muting",
	Doc:     "Remembers whether pagers are muted.",
	Example: `<service use="muting"/>`,
	New:     func(*core.Setup) (any, error) { return new(muting), nil },
}}}

// Pager is the notification policy <pager>.
var Pager = core.Policy{
	Tag:     "pager",
	Doc:     "Delivers each match at once, unless pagers are muted.",
	Example: `<pager/>`,
	Rules:   needsMuting,
	New: func(b *core.Build) (core.Delivery, error) {
		muted, _ := core.Find[*muting](b)
		return core.Delivery{Node: core.EachMatch(func(m core.Match) {
			if !muted.on.Load() {
				b.Emit(m)
			}
		})}, nil
	},
}
