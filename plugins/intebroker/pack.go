// Package intebroker is the pack that does the work of MQue's InteBroker: a durable queue for each named
// subscriber, fed by topics, by events that name it as their recipient, and by any subscription.
//
// A queue is a mailbox, read through package inbox. A queue's topic is an ordinary subscription of the broker
// whose sink is that mailbox, so dispatchers, permissions and output filters treat it like any other. The
// service "queues" has all that must last while the service runs; the service "intebroker" has only the
// options, so that a new configuration can replace it freely. One table of commands (commands.go) serves the
// protocol, HTTP and the console.
package intebroker

import (
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/safestore"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
)

// Pack selects InteBroker. It needs a store and the mailbox service.
var Pack = core.Pack{
	Name:    "intebroker",
	Doc:     "Gives each named subscriber a durable queue, fed by topics, recipients or any subscription, with the commands to administer them.",
	Example: `<pack use="intebroker" format="text" loadTopics="false"/>`,
	Params:  append(slices.Clone(optionParams), safestoreParam),
	Members: []core.Component{optionsService, queuesService, admission, queuePolicy, protocol, topic.Topic},
	Expand: func(a *core.Args) ([]core.Use, error) {
		given := &core.Element{Name: optionsService.Name, Attrs: attrsOf(a, optionParams), Position: a.Element().Position}
		uses := []core.Use{{Component: optionsService, Args: given}}
		if a.Bool("safestore") {
			uses = append(uses, core.Use{Component: safestore.Service})
		}
		return uses, nil
	},
}

const (
	formatBinary = "binary"
	formatText   = "text"
)

var optionParams = core.Params{
	core.Choice("format", formatBinary, formatText).Default(formatBinary).Doc("With text, an event that has bytes or a body that is not UTF-8 text is refused."),
	core.Bool("loadTopics").Default("true").Doc("Whether queues have their topics again after a restart. What they hold is kept either way."),
	core.Duration("pauseWait").Default("1m").Doc("How long a publish waits during a pause before it is refused; 0 refuses it at once."),
}

var safestoreParam = core.Bool("safestore").Default("false").Doc(`Whether every event is logged, by the service "safestore" with its defaults.`)

// attrsOf writes out again those of some parameters that were given.
func attrsOf(a *core.Args, params core.Params) (attrs []core.Attr) {
	for _, p := range params {
		spec := p.Spec()
		text := a.Value(spec.Name).String()
		if spec.Type == core.ParamDuration {
			text = a.Duration(spec.Name).String()
		}
		if a.Has(spec.Name) {
			attrs = append(attrs, core.Attr{Name: spec.Name, Value: text})
		}
	}
	return attrs
}

type options struct {
	format     string
	loadTopics bool
	pauseWait  time.Duration
}

var optionsService = core.Service{
	Name:    "intebroker",
	Doc:     "Holds the options of the pack intebroker, which selects it.",
	Example: `<service use="intebroker" pauseWait="10s"/>`,
	Params:  optionParams,
	New: func(s *core.Setup) (any, error) {
		return &options{s.String("format"), s.Bool("loadTopics"), s.Duration("pauseWait")}, nil
	},
}

// optionsOf returns those in force. A broker that is just losing the pack has none.
func optionsOf(b *core.Broker) options {
	if found, ok := core.Find[*options](b); ok {
		return *found
	}
	return options{format: formatBinary, loadTopics: true}
}
