package dedupe

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/eventkey"
)

// Retries is [Dedupe] for a publisher that sends an event again because it heard no answer. What it remembers
// is committed with the events, and so outlasts a kill.
var Retries = core.InputFilter{
	Name:    "retries",
	Doc:     "Takes an event only once, across restarts too, if one principal publishes it again with the same explicit id and publisher.",
	Example: `<filter use="retries" window="10m"/>`,
	Params: core.Params{
		core.Duration("window").Default("2m").Positive().Doc("How long after its first copy an event counts as a retry."),
		core.Int("keys").Default("200000").Positive().Doc("How many events are remembered. Past that the oldest are forgotten early, with a warning."),
	},
	Rules: core.Rules{Needs: []string{"service:store"}, Privileged: true},
	New: func(s *core.Setup) (core.Admit, error) {
		ledger, ok := core.Find[core.Ledger](s)
		if !ok {
			return nil, core.Errorf(core.CodeMissingNeed, `the service "store" is not a ledger`)
		}
		m := newMemory(s, eventkey.Named("@id", "@publisher", "@principal"))
		j := &journal{memory: m}
		m.ordered = j.write
		// A filter that this one replaces may still be writing, so the journal is read when the first event needs it.
		s.OnStart(func(context.Context) error { j.unread = ledger; return nil })
		return func(tx *core.Tx, e *core.Event) (*core.Event, error) {
			// An injected event keeps the id and publisher of its cause, and is no retry of it.
			if e.ID == "" || e.Publisher == "" || e.Origin().Hops > 0 {
				return e, nil
			}
			if err := j.load(tx.Now()); err != nil {
				return nil, err
			}
			return m.admit(tx, e)
		}, nil
	},
}

// The journal has a page for each batch. Its key is the prefix, the time of the batch's last event and that
// event's key; its value is the key and the time of each event.
const (
	journalPrefix = "retries/"
	lineSize      = len(eventkey.Key{}) + 8
)

type journal struct {
	*memory
	unread core.Ledger

	writing *core.Tx // the transaction that the open page belongs to
	open    []byte
	pages   []page // oldest first
	lines   int    // in all of them
}

type page struct {
	key   []byte
	last  sighting
	lines int
}

func readLine(line []byte) sighting {
	return sighting{eventkey.Key(line), int64(binary.BigEndian.Uint64(line[lineSize-8:]))}
}

func (j *journal) load(now time.Time) error {
	if j.unread == nil {
		return nil
	}
	j.pages, j.lines = nil, 0
	err := j.unread.Scan([]byte(journalPrefix), func(_, lines []byte) error {
		if len(lines) == 0 || len(lines)%lineSize != 0 {
			return core.Errorf(core.CodeInternal, "a page is malformed")
		}
		for j.list(lines); len(lines) > 0; lines = lines[lineSize:] {
			if s := readLine(lines); !j.isOver(s, now) {
				j.add(s)
			}
		}
		return nil
	})
	if err != nil {
		return core.Errorf(core.CodeUnavailable, "cannot read which events were published before: %w", err)
	}
	j.unread = nil
	return nil
}

func (j *journal) list(lines []byte) page {
	last := readLine(lines[len(lines)-lineSize:])
	p := page{append(binary.BigEndian.AppendUint64([]byte(journalPrefix), uint64(last.nanos)), last.key[:]...), last, len(lines) / lineSize}
	j.pages, j.lines = append(j.pages, p), j.lines+p.lines
	return p
}

func (j *journal) write(tx *core.Tx, s sighting) {
	if j.writing != tx {
		j.writing = tx
		tx.OnSeal(func() { j.seal(tx) })
	}
	j.open = binary.BigEndian.AppendUint64(append(j.open, s.key[:]...), uint64(s.nanos))
}

// seal writes the open page, and deletes some of those whose events are all forgotten.
func (j *journal) seal(tx *core.Tx) {
	tx.Put(j.list(j.open).key, j.open)
	j.writing, j.open = nil, nil
	const mostDeleted = 1024
	for range mostDeleted {
		oldest := j.pages[0]
		if len(j.pages) == 1 || !j.isOver(oldest.last, tx.Now()) && j.lines-oldest.lines < j.most {
			return
		}
		tx.Delete(oldest.key)
		j.pages, j.lines = j.pages[1:], j.lines-oldest.lines
	}
}
