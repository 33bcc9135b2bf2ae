package tuplespace

import "github.com/espalier-pubsub/espalier/core"

// Filter is the input filter that puts events' attributes in the space. It also runs in a replay, which gets
// no protocol messages.
var Filter = core.InputFilter{
	Name:    name,
	Doc:     "Puts each attribute of the events on a topic in the tuple space, just after the event itself is matched.",
	Example: `<filter use="tuplespace" topic="/state/**"/>`,
	Params:  core.Params{core.String("topic").Required().Doc("A topic, in which a * segment is any one segment and a final ** any number of them.")},
	Rules:   core.Rules{Needs: needsService.Needs, After: []string{"dedupe"}, Privileged: true},
	New: func(s *core.Setup) (core.Admit, error) {
		matches, err := core.TopicPattern(s.String("topic"))
		if err != nil {
			return nil, s.Errorf("topic", "%w", err)
		}
		sp, err := findSpace(s)
		return func(tx *core.Tx, e *core.Event) (*core.Event, error) {
			if e.Recipient != "" || !matches(e.Topic) {
				return e, nil
			}
			return e, sp.admit(tx, e)
		}, err
	},
}

// admit only tries the change, since the publish may yet be refused. The events of one publish may therefore
// pass the limit together.
func (sp *space) admit(tx *core.Tx, e *core.Event) error {
	trial := sp.updateFrom(e)
	defer trial.Discard()
	tx.Then(func(tx *core.Tx) { sp.updateFrom(e).commit(tx) })
	return trial.Overflow()
}

func (sp *space) updateFrom(e *core.Event) *update {
	u := sp.update()
	e.Walk(u.put)
	return u
}
