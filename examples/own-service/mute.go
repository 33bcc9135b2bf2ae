package main

import (
	"strconv"

	"github.com/espalier-pubsub/espalier/core"
)

// Mute is the protocol message <mute>.
var Mute = core.Protocol{
	Tag:     "mute",
	Doc:     "Silences every pager, or ends that. The answer says whether they were muted before.",
	Example: `<mute on="false"/>`,
	Params:  core.Params{core.Bool("on").Default("true").Doc("Whether pagers are muted from now on.")},
	Rules:   needsMuting,
	Handle: func(r *core.Request) (*core.Element, error) {
		muted, _ := core.Find[*muting](r.Session.Broker())
		on := r.Bool("on")
		return core.NewElement("muted", "now", strconv.FormatBool(on), "before", strconv.FormatBool(muted.on.Swap(on))), nil
	},
}
