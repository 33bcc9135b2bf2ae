package router

import (
	"context"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// Summary counts what a topic holds. Events include any that have expired and are not yet swept.
type Summary struct {
	Name                      string
	Subtopics, Events, Routes int
	Journal, Persistent       bool
}

// Inspection is a topic as it stands.
type Inspection struct {
	Summary
	Properties wire.Form
	Children   []Summary
	Retained   []Retained    // newest first
	Outbound   []*core.Event // as in kn_routes
}

// Retained is an event that a topic would replay.
type Retained struct {
	Event   *core.Event
	Expires time.Time // zero for never
}

// Inspect describes a topic to an administrator, with at most so many children and events. Unlike a route out
// of a listing, it makes no topic and no journal.
func (r *Router) Inspect(ctx context.Context, session *core.Session, name string, most int) (found Inspection, err error) {
	if err := MayAdminister(session); err != nil {
		return found, err
	}
	mayRead := maySubscribe(session, name) == nil
	err = r.broker.Update(ctx, func(tx *core.Tx) error {
		t := r.find(name)
		if t == nil {
			return core.Errorf(core.CodeNotFound, "there is no topic %s", core.Quote(name))
		}
		found = Inspection{Summary: t.summary(), Properties: t.headers}
		for _, child := range t.children {
			if len(found.Children) == most {
				break
			} else if !child.listing {
				found.Children = append(found.Children, child.summary())
			}
		}
		for at := t.order.Back(); mayRead && at != nil && len(found.Retained) < most; at = at.Prev() {
			if en := at.Value.(*entry); en.expiry == wire.Never {
				found.Retained = append(found.Retained, Retained{Event: en.event})
			} else if en.expiry > wire.At(tx.Now()) {
				found.Retained = append(found.Retained, Retained{en.event, time.Unix(0, int64(en.expiry))})
			}
		}
		found.Outbound = r.listed(&topic{name: wire.Join(t.name, wire.Routes), parent: t, listing: true}, session.Client().Principal)
		return nil
	})
	return found, err
}

func (t *topic) summary() Summary {
	s := Summary{Name: t.name, Subtopics: len(t.children), Events: len(t.events), Routes: len(t.routes), Journal: t.journal != nil, Persistent: t.persistent}
	for _, listing := range []string{wire.Routes, wire.Subtopics, wire.Config[1:], wire.Statistics[1:], wire.Filters[1:]} {
		if child := t.children[wire.Join(t.name, listing)]; child != nil && child.listing {
			s.Subtopics--
		}
	}
	return s
}
