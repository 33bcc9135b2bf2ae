package core

import (
	"math"
	"strconv"
	"time"
	"unicode/utf8"
)

// Limits bound what a broker takes and holds. A zero field stands for its default. Each comment begins
// with the field's name in the configuration's <limits> tag, which refusals use too.
type Limits struct {
	Event         int           // event: bytes in one event
	Request       int           // request: bytes in one request
	Requests      int           // requests: bytes of memory that other large requests may hold before one waits
	Subscription  int           // subscription: bytes in one subscription or protocol message
	Subscriptions int           // subscriptions: how many may be in force before a new one is refused
	Depth         int           // depth: levels of nesting in any document
	Attributes    int           // attributes: values in one event
	Outbox        int           // outbox: bytes waiting for one subscriber
	Outboxes      int           // outboxes: bytes waiting for all subscribers
	Memory        int           // memory: bytes that one subscription's operators may retain, and may take to build
	Hops          int           // hops: injections between an event and the publish that caused it
	Evaluation    time.Duration // evaluation: metered work by one subscription in one step
}

// DefaultLimits returns the limits of a configuration that sets none.
func DefaultLimits() Limits { return Limits{}.OrDefaults() }

// OrDefaults returns l with each zero field set to its default.
func (l Limits) OrDefaults() Limits {
	orDefault(&l.Event, 2<<20)
	orDefault(&l.Request, 64<<20)
	orDefault(&l.Requests, 128<<20)
	orDefault(&l.Subscription, 1<<20)
	orDefault(&l.Subscriptions, 2_000_000)
	orDefault(&l.Depth, 64)
	orDefault(&l.Attributes, 10_000)
	orDefault(&l.Outbox, 16<<20)
	orDefault(&l.Outboxes, 256<<20)
	orDefault(&l.Memory, 64<<20)
	orDefault(&l.Hops, 16)
	orDefault(&l.Evaluation, 500*time.Millisecond)
	return l
}

func orDefault[T comparable](field *T, standard T) {
	var zero T
	if *field == zero {
		*field = standard
	}
}

// TooLarge returns the refusal of something that is past a limit, naming the limit and its setting.
func TooLarge(what, limit, setting string) error {
	return Errorf(CodeTooLarge, "%s is over the limit of %s (<limits %s>)", what, setting, limit)
}

// EventTooLarge returns the refusal of an event of more than l.Event bytes.
func (l Limits) EventTooLarge() error {
	return TooLarge("the event's size", "event", FormatSize(l.OrDefaults().Event))
}

// TooDeep returns the refusal of a document nested more than l.Depth levels.
func (l Limits) TooDeep() error {
	return TooLarge("the depth of nesting", "depth", strconv.Itoa(l.OrDefaults().Depth))
}

// TooManyAttributes returns the refusal of an event with more than l.Attributes values.
func (l Limits) TooManyAttributes() error {
	return TooLarge("the number of attributes", "attributes", strconv.Itoa(l.OrDefaults().Attributes))
}

// What an event and each of its values occupy in memory, besides their content.
const (
	eventOverhead = 256
	valueOverhead = 40
)

// Size returns about how many bytes of memory the event occupies.
func (e *Event) Size() int {
	if e.size != 0 {
		return int(e.size)
	}
	return int(measure(e).memory())
}

// CheckEvent reports why a broker with these limits would refuse e as malformed, if it would.
func (l Limits) CheckEvent(e *Event) error { return l.OrDefaults().judge(e, measure(e)) }

func (l Limits) judge(e *Event, m measures) error {
	switch {
	case m.content > l.Event:
		return l.EventTooLarge()
	case m.leaves > l.Attributes:
		return l.TooManyAttributes()
	case m.depth > l.Depth:
		return l.TooDeep()
	case m.fullNames/mostNameExpansion > l.Event:
		return Errorf(CodeTooLarge, "the attributes' names, written in full for each value, take over %d times the limit of %s (<limits event>)",
			mostNameExpansion, FormatSize(l.Event))
	case m.fault != nil:
		return m.fault
	case !e.Time.IsZero() && (e.Time.Unix() < minMillis/1000 || e.Time.Unix() > maxMillis/1000):
		return Errorf(CodeBadValue, "the event's time is outside the years 1 to 9999")
	}
	return nil
}

// mostNameExpansion bounds a flattened event, in which a record's or list's name is repeated for all that it holds.
const mostNameExpansion = 8

type measures struct {
	content, values, leaves, depth int
	path, fullNames                int // the length of the present value's dotted name; the sum of all those
	fault                          error
}

func (m measures) memory() int32 {
	return int32(min(eventOverhead+m.content+m.values*valueOverhead, math.MaxInt32))
}

func measure(e *Event) measures {
	m := measures{content: len(e.Body)}
	for _, text := range [...]*string{&e.ID, &e.Topic, &e.Recipient, &e.Publisher, &e.ContentType} {
		if *text != "" {
			m.addText("the envelope", *text)
		}
	}
	m.addFields(e.Fields, 1)
	return m
}

func (m *measures) addText(name, text string) {
	m.content += len(text)
	if text != "" && !utf8.ValidString(text) {
		m.fault = Errorf(CodeBadValue, "%s holds text that is not UTF-8; send it as bytes", Quote(name))
	}
}

func (m *measures) addFields(fields []Field, depth int) {
	for i := range fields {
		m.addText(fields[i].Name, fields[i].Name)
		m.path += len(fields[i].Name) + len(".")
		m.addValue(fields[i].Name, fields[i].Value, depth)
		m.path -= len(fields[i].Name) + len(".")
	}
}

func (m *measures) addValue(name string, v Value, depth int) {
	m.values++
	m.fullNames += m.path
	m.depth = max(m.depth, depth)
	switch {
	case v.typ == TypeRecord && v.length > 0:
		m.addFields(v.Fields(), depth+1)
		return
	case v.typ == TypeList && v.length > 0:
		for _, item := range v.Items() {
			m.addValue(name, item, depth+1)
		}
		return
	case v.typ == TypeString, v.typ == TypeUntyped:
		m.addText(name, v.raw())
	case v.typ == TypeBytes:
		m.content += int(v.length)
	}
	m.leaves++
}
