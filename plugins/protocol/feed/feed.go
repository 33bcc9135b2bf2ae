// Package feed is the server's half of the dispatcher "remote". It merges the leaves of a client's subscriptions,
// which come and go, into one stream that has each of their events once and in this service's order.
package feed

import (
	"strconv"

	"github.com/espalier-pubsub/espalier/core"
)

var nameParam = core.String("name").Required().Doc("The feed's name, which only this session knows.")

// Feed is the operator <feed>. It selects <tap> and the protocol <feedMark> too.
var Feed = core.Operator{
	Tag:     "feed",
	Doc:     "Matches each event that any tap of this name and session selects, once.",
	Example: `<feed name="leaves"/>`,
	Params:  core.Params{nameParam},
	Rules:   core.Rules{Brings: []core.Component{tap, mark}},
	New: func(b *core.Build) (core.Node, error) {
		open, name, f := feedsOf(b.Subscription().Session()), b.String("name"), &feed{build: b}
		b.OnStart(func() { open[name] = f })
		b.OnStop(func() {
			if open[name] == f {
				delete(open, name)
			}
		})
		return nil, nil
	},
}

var tap = core.Operator{
	Tag:      "tap",
	Doc:      "Gives a feed each event for which all the predicates inside hold; while there is no such feed, it matches them itself.",
	Example:  `<tap name="leaves"><GT name="price" value="100"/></tap>`,
	Params:   core.Params{nameParam},
	Children: core.Conditions,
	New: func(b *core.Build) (core.Node, error) {
		open, name := feedsOf(b.Subscription().Session()), b.String("name")
		b.Select(b.Conditions()...)
		return core.EachMatch(func(m core.Match) {
			if f := open[name]; f != nil {
				f.add(b.Tx(), m)
			} else {
				b.Emit(m)
			}
		}), nil
	},
}

var mark = core.Protocol{
	Tag: "feedMark",
	Doc: "Puts a numbered event with the recipient feedMark behind all that a feed holds, so that its reader can tell when it has caught up. " +
		"The answer has the number, unless the feed is too full.",
	Example: `<feedMark name="leaves"/>`,
	Params:  core.Params{nameParam},
	Handle: func(r *core.Request) (*core.Element, error) {
		open, answer := feedsOf(r.Session), core.NewElement("marked")
		return answer, r.Session.Broker().Update(r.Context, func(tx *core.Tx) error {
			f := open[r.String("name")]
			if f == nil {
				return core.Errorf(core.CodeNotFound, "the session has no feed named %s", core.Quote(r.String("name")))
			}
			// No subscription matches an event that has a recipient, so no publisher can forge a mark.
			e := &core.Event{ID: strconv.FormatUint(f.marks+1, 10), Recipient: "feedMark"}
			if f.build.Subscription().Hand(tx, core.Notification{Events: []*core.Event{e}}) {
				f.marks++
				answer.Attrs = []core.Attr{{Name: "number", Value: e.ID}}
			}
			return nil
		})
	},
}

// feeds are those of one session, by name. The broker's order guards them.
type feeds map[string]*feed

type feedsKey struct{}

func feedsOf(session *core.Session) feeds {
	if session == nil {
		return feeds{}
	}
	return session.Value(feedsKey{}, func() any { return feeds{} }).(feeds)
}

type feed struct {
	build *core.Build
	step  uint64 // of the last event that it was given
	marks uint64
}

// add emits in a step of its own, after which the broker holds the publisher back if the feed's outbox is full.
func (f *feed) add(tx *core.Tx, m core.Match) {
	if f.step == m.End.Step {
		return
	}
	f.step = m.End.Step
	alone := core.MatchOf(m.Last())
	tx.Then(func(tx *core.Tx) { tx.Step(func() { f.build.Emit(alone) }) })
}
