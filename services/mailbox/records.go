package mailbox

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// What the service keeps in the store. Numbers in keys are big-endian, and those in values are varints.
// Later versions must go on reading this layout; one that changes it raises the number.
const (
	firstLayout    = 1
	skippingLayout = 2 // a header may end with the numbers that were skipped; only a promoted standby's store has it

	headerPrefix   = "mailbox/b" // box: its name, options and sums
	eventPrefix    = "mailbox/e" // batch, index: an event
	holdersPrefix  = "mailbox/h" // batch: for each event, how many entries hold it
	pagePrefix     = "mailbox/p" // box, last number: the box's name, in case its header is lost, and entries
	progressPrefix = "mailbox/s" // box: what is settled, leased and rejected
)

var catalogueKey = []byte("mailbox/c")

func numbered(prefix string, numbers ...uint64) []byte {
	key := append(make([]byte, 0, len(prefix)+8*len(numbers)), prefix...)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	return key
}

func headerKey(box uint64) []byte     { return numbered(headerPrefix, box) }
func progressKey(box uint64) []byte   { return numbered(progressPrefix, box) }
func holdersKey(batch uint64) []byte  { return numbered(holdersPrefix, batch) }
func pageKey(box, last uint64) []byte { return numbered(pagePrefix, box, last) }

func appendEventKey(dst []byte, r eventRef) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(append(dst, eventPrefix...), r.batch), r.index)
}

// idOf returns the box or batch that a key is about. All prefixes are of one length.
func idOf(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(eventPrefix):]) }

func refOf(key []byte) eventRef {
	return eventRef{idOf(key), binary.BigEndian.Uint32(key[len(key)-4:])}
}

// encoder writes a value.
type encoder []byte

func (e *encoder) numbers(numbers ...int64) {
	for _, n := range numbers {
		*e = binary.AppendVarint(*e, n)
	}
}

func (e *encoder) text(s string) {
	e.numbers(int64(len(s)))
	*e = append(*e, s...)
}

func (e *encoder) tally(t tally) { e.numbers(t.count, t.bytes, t.weight, t.uncounted) }

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// decoder reads a value. After a fault it returns zeros, so callers check once, at the end.
type decoder struct {
	rest      []byte
	malformed bool
}

func (d *decoder) number() int64 {
	n, width := binary.Varint(d.rest)
	if width <= 0 {
		d.rest, d.malformed = nil, true
		return 0
	}
	d.rest = d.rest[width:]
	return n
}

func (d *decoder) unsigned() uint64 { return uint64(d.number()) }
func (d *decoder) flag() bool       { return d.number() != 0 }

// count reads a number of things that take at least a byte each.
func (d *decoder) count() int {
	if n := d.unsigned(); n <= uint64(len(d.rest)) {
		return int(n)
	}
	d.rest, d.malformed = nil, true
	return 0
}

func (d *decoder) text() string {
	n := d.count()
	text := string(d.rest[:n])
	d.rest = d.rest[n:]
	return text
}

func (d *decoder) tally() tally { return tally{d.number(), d.number(), d.number(), d.number()} }

func (d *decoder) finish(what string) error {
	if d.malformed || len(d.rest) > 0 {
		return core.Errorf(store.CodeDamaged, "the store holds a malformed %s", what)
	}
	return nil
}

// catalogue is what the service keeps about itself.
type catalogue struct {
	layout     int64
	storeEpoch string // when the store has another, commits may have been lost
	epoch      string // of cursors
	lastID     uint64 // of a box or a batch
}

func (c *catalogue) take() uint64 {
	c.lastID++
	return c.lastID
}

func (c *catalogue) encode() []byte {
	e := make(encoder, 0, 64)
	e.numbers(max(c.layout, firstLayout), int64(c.lastID))
	e.text(c.storeEpoch)
	e.text(c.epoch)
	return e
}

func (c *catalogue) decode(value []byte) error {
	d := decoder{rest: value}
	if c.layout = d.number(); c.layout > skippingLayout {
		return core.Errorf(store.CodeFormat, "the mailboxes have format %d, and this version of Espalier reads up to format %d: use a later one", c.layout, skippingLayout)
	}
	c.lastID, c.storeEpoch, c.epoch = d.unsigned(), d.text(), d.text()
	return d.finish("catalogue of mailboxes")
}

func encodeHeader(name string, st *state) []byte {
	e, o := make(encoder, 0, 64+len(name)), &st.options
	e.text(name)
	e.numbers(flag(st.exists), o.MaxCount, o.MaxBytes, int64(o.MaxAge), int64(o.MaxDeliveries))
	e.text(o.DeadLetter)
	e.numbers(int64(st.last), st.dropped, st.deadLettered)
	if e.tally(st.waiting); st.skipped > 0 {
		e.numbers(int64(st.skipped))
	}
	return e
}

func decodeHeader(value []byte, st *state) (name string, err error) {
	d := decoder{rest: value}
	name, st.exists = d.text(), d.flag()
	st.options = Options{false, d.number(), d.number(), time.Duration(d.number()), int(d.number()), d.text()}
	st.last, st.dropped, st.deadLettered, st.waiting = d.unsigned(), d.number(), d.number(), d.tally()
	if len(d.rest) > 0 {
		st.skipped = d.unsigned()
	}
	return name, d.finish("header of a mailbox")
}

func encodeProgress(st *state) []byte {
	e := make(encoder, 0, 32)
	e.tally(st.loss.tally)
	e.numbers(int64(st.loss.through), st.loss.until)
	e.text(st.loss.reason)
	e.numbers(int64(len(st.settled)))
	for _, s := range st.settled {
		e.numbers(int64(s.first), int64(s.last))
	}
	e.numbers(int64(len(st.attempts)))
	for _, a := range st.attempts {
		e.numbers(int64(a.number), int64(a.deliveries), a.until, flag(a.leased))
	}
	return e
}

func decodeProgress(value []byte, st *state) error {
	d := decoder{rest: value}
	st.loss = loss{tally: d.tally(), through: d.unsigned(), until: d.number(), reason: d.text()}
	for range d.count() {
		st.settled = append(st.settled, span{d.unsigned(), d.unsigned()})
	}
	for range d.count() {
		st.attempts = append(st.attempts, attempt{d.unsigned(), int(d.number()), d.number(), d.flag()})
	}
	return d.finish("record of acknowledgements")
}

// The flags of an entry. Its time, subscription and batch are written where they differ from the entry before.
const (
	isUnobserved = 1 << iota
	hasGapOrReason
	hasTime
	hasSubscription
	hasBatch
)

func encodePage(name string, p *page) []byte {
	e := make(encoder, 0, 64+len(name)+8*len(p.entries))
	e.text(name)
	e.numbers(int64(p.first()), int64(len(p.entries)))
	var batch uint64
	before := new(entry)
	for i := range p.entries {
		en := &p.entries[i]
		flags := flag(en.unobserved)*isUnobserved | flag(en.gap != 0 || en.reason != "")*hasGapOrReason | flag(en.nanos != before.nanos)*hasTime |
			flag(en.subscription != before.subscription)*hasSubscription | flag(len(en.refs) > 0 && en.refs[0].batch != batch)*hasBatch
		e.numbers(flags, en.size, int64(len(en.refs)))
		if flags&hasGapOrReason != 0 {
			e.numbers(en.gap)
			e.text(en.reason)
		}
		if flags&hasTime != 0 {
			e.numbers(en.nanos)
		}
		if flags&hasSubscription != 0 {
			e.text(en.subscription)
		}
		if flags&hasBatch != 0 {
			batch = en.refs[0].batch
			e.numbers(int64(batch))
		}
		for _, r := range en.refs {
			e.numbers(int64(r.index))
		}
		before = en
	}
	return e
}

func decodePage(value []byte) (name string, p *page, err error) { return new(pageRoom).decode(value) }

// pageRoom is the memory of a decoded page, which one who keeps none of it can use again.
type pageRoom struct {
	page page
	refs []eventRef
}

func (room *pageRoom) decode(value []byte) (name string, p *page, err error) {
	d := decoder{rest: value}
	name, first := d.text(), d.unsigned()
	count := d.count()
	room.page = page{entries: slices.Grow(room.page.entries[:0], count)[:count]}
	room.refs = slices.Grow(room.refs[:0], count)
	p, refs := &room.page, room.refs
	var batch uint64
	before := new(entry)
	for i := range p.entries {
		flags, size, events := d.number(), d.number(), d.count()
		en := &p.entries[i]
		*en = entry{number: first + uint64(i), size: size, nanos: before.nanos, subscription: before.subscription, unobserved: flags&isUnobserved != 0}
		if flags&hasGapOrReason != 0 {
			en.gap, en.reason = d.number(), d.text()
		}
		if flags&hasTime != 0 {
			en.nanos = d.number()
		}
		if flags&hasSubscription != 0 {
			en.subscription = d.text()
		}
		if flags&hasBatch != 0 {
			batch = d.unsigned()
		}
		for range events {
			refs = append(refs, eventRef{batch, uint32(d.number())})
		}
		en.refs, before, p.bytes = refs[len(refs)-events:], en, p.bytes+size
	}
	d.malformed = d.malformed || len(p.entries) == 0
	return name, p, d.finish("page of a mailbox")
}

func encodeHolders(holders []uint64) []byte {
	e := make(encoder, 0, len(holders))
	for _, n := range holders {
		e.numbers(int64(n))
	}
	return e
}

func decodeHolders(value []byte) (holders []uint64, err error) {
	d := decoder{rest: value}
	for len(d.rest) > 0 {
		holders = append(holders, d.unsigned())
	}
	return holders, d.finish("count of an event's holders")
}
