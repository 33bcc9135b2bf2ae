package peers

import (
	"fmt"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// loader gathers the parts of one round in frames.
type loader struct {
	*mesh
	frame  frame
	places map[core.Point]int // in the cargo, by arrival
	bytes  int
}

func (l *loader) entryOf(item mailbox.Item) (_ entry, bytes int) {
	at := item.Cursor.Position
	switch {
	case item.Subscription == passedOver:
		l.bytes += len(item.Reason)
		return entry{At: at, Knew: &item.Reason}, len(item.Reason)
	case item.Gap > 0:
		return entry{At: at, Lost: fmt.Sprintf("it dropped %d that waited (%s)", item.Gap, item.Reason)}, 0
	case item.Gap != 0:
		return entry{At: at, Lost: item.Reason}, 0
	}
	e := item.Events[0]
	place := l.places[e.Arrival()]
	if place == 0 || l.frame.cargo[place-1].event != e && !l.frame.cargo[place-1].event.Identical(e) {
		encoded := core.AppendEvent(nil, e)
		if len(encoded) > largestEvent {
			l.counts.dropped.Add(1)
			return entry{At: at, Lost: "an event is larger than the " + core.FormatSize(largestEvent) + " that a link carries"}, 0
		}
		if l.places == nil {
			l.places = map[core.Point]int{}
		}
		l.frame.cargo, l.bytes = append(l.frame.cargo, cargo{encoded, e}), l.bytes+len(encoded)
		place = len(l.frame.cargo)
		l.places[e.Arrival()] = place
	}
	return entry{At: at, Event: place, Hops: hopsOf(e.Origin())}, len(l.frame.cargo[place-1].bytes)
}

func (l *loader) countDropped(n *node, items []mailbox.Item) {
	for _, item := range items {
		if item.Gap > 0 {
			l.counts.dropped.Add(int(item.Gap))
			l.warn("events were dropped before a peer had them", fmt.Errorf("%d for %s: %s", item.Gap, core.Quote(l.nameOf(n)), item.Reason))
		}
	}
}

func (l *loader) add(p part) {
	if l.frame.Parts, l.bytes = append(l.frame.Parts, p), l.bytes+entryBytes*len(p.Entries); l.bytes > frameBytes {
		l.flush()
	}
}

func (l *loader) flush() {
	l.frame.From, l.frame.Life = l.id, mostNodes
	l.forward(&l.frame, nil)
	*l = loader{mesh: l.mesh}
}
