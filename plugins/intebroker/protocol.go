package intebroker

import (
	"encoding/xml"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

var protocol = core.Protocol{
	Tag:     "intebroker",
	Doc:     "Holds one command about InteBroker's queues, topics, publishers or auditors.",
	Example: `<intebroker><subscribe queue="billing" topic="orders"/></intebroker>`,
	Params:  commandParts(),
	Rules:   core.Rules{Needs: []string{"service:queues"}},
	Handle:  handleMessage,
}

func commandParts() (parts core.Params) {
	for _, c := range commands {
		parts = append(parts, core.Part(c.name, c.params...).Doc(c.doc))
	}
	return parts
}

func handleMessage(r *core.Request) (*core.Element, error) {
	q, ok := core.Find[*queues](r.Session.Broker())
	if !ok {
		return nil, core.Errorf(core.CodeUnavailable, "the service no longer has queues")
	}
	given := slices.DeleteFunc(slices.Clone(commands), func(c command) bool { return r.Part(c.name) == nil })
	if len(given) != 1 {
		return nil, core.Errorf(core.CodeBadStructure, "<intebroker> holds one command, such as <status/>, and this has %d", len(given))
	}
	answer, err := q.do(given[0], &core.Request{Args: r.Part(given[0].name), Context: r.Context, Session: r.Session})
	if err != nil {
		return nil, err
	}
	text, err := xml.Marshal(answer)
	if err != nil {
		return nil, err
	}
	return parser.Document("", text, core.Limits{})
}
