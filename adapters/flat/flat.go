// Package flat is for drivers of brokers whose notifications are flat sets of typed attributes, as Siena's and
// Elvin's are. It turns events into such notifications and back, and constraints into tests that they pass.
//
// Native clients see plain attributes. The envelope travels beside them under names that begin with [Prefix], and
// so does an exact copy of the attributes whenever the broker has no form for one of them.
package flat

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

// Prefix begins the names of the attributes that we add to a notification.
const Prefix = "espalier."

// Mark is in every notification that we send. Loose is in those that a test from [Dialect.Narrow] could wrongly
// reject, so a driver asks for them beside every such test.
const (
	Mark  = Prefix + "mark"
	Loose = Prefix + "loose"
)

const (
	exactName = Prefix + "exact"
	topicName = Prefix + "topic"
	timeName  = Prefix + "time"
	bodyName  = Prefix + "body"
)

// Dialect says what a broker can carry.
type Dialect struct {
	// InName reports whether a name may have this byte, at its start or later. It must allow letters and _.
	InName func(c byte, first bool) bool
	// Carry returns what the broker's clients get for a string, int, float, bool or bytes, and whether that
	// reads back as the same value.
	Carry func(v core.Value) (carried core.Value, same bool)
}

// PlainOnlyParam is a driver's parameter that gives [Dialect.Write] its argument of that name.
var PlainOnlyParam = core.Bool("plainOnly").Default("false").
	Doc("For Siena and Elvin: refuses an event with a name or value that the broker has no form for, rather than send a near one beside an exact copy.")

// CheckEndpoint refuses what neither protocol has: logins, sessions and paths.
func CheckEndpoint(args *core.Args, to link.Endpoint, broker string) error {
	switch {
	case to.User != "" || to.Password != "":
		return args.Errorf("url", "%s takes no user or password", broker)
	case to.Session != "":
		return args.Errorf("session", "%s keeps nothing for a client that is away, so it has no sessions", broker)
	case strings.Trim(to.URL.Path, "/") != "" || to.URL.RawQuery != "":
		return args.Errorf("url", "the URL of %s has only a host and a port", broker)
	}
	return nil
}

type envelopeText struct {
	name string
	text *string
}

func envelopeOf(e *core.Event) []envelopeText {
	return []envelopeText{{Prefix + "id", &e.ID}, {topicName, &e.Topic}, {Prefix + "publisher", &e.Publisher}, {Prefix + "contentType", &e.ContentType}}
}

// Write returns the notification for a message. Its values are as Carry gives them.
func (d Dialect) Write(m *link.Message, plainOnly bool) ([]core.Field, error) {
	e := m.Event
	f := d.flatten(e.Fields)
	if f.inexact != "" && plainOnly {
		return nil, fmt.Errorf("the broker has no exact form for %s, and plainOnly is set", f.inexact)
	}
	attributes := f.attributes
	add := func(name string, v core.Value) {
		carried, _ := d.Carry(v)
		attributes = append(attributes, core.Field{Name: name, Value: carried})
		f.loose = f.loose || name == topicName && carried.Type() != core.TypeString
	}
	for _, part := range envelopeOf(e) {
		if *part.text != "" {
			add(part.name, core.StringValue(*part.text))
		}
	}
	if !e.Time.IsZero() {
		add(timeName, core.StringValue(e.Time.UTC().Format(time.RFC3339Nano)))
	}
	if len(e.Body) > 0 {
		add(bodyName, core.BytesValue(e.Body))
	}
	if f.inexact != "" {
		add(exactName, core.StringValue(base64.StdEncoding.EncodeToString(core.AppendEvent(nil, &core.Event{Fields: e.Fields}))))
	}
	if f.loose {
		add(Loose, core.IntValue(1))
	}
	add(Mark, core.StringValue(digest(e, f.attributes)+" "+m.Mark))
	return attributes, nil
}

// flattening is an event's attributes as a broker can carry them.
type flattening struct {
	Dialect
	attributes []core.Field
	uses       map[string]int // of each name
	inexact    string         // the first thing that would not read back
	loose      bool
}

func (d Dialect) flatten(fields []core.Field) *flattening {
	f := &flattening{Dialect: d, uses: map[string]int{}}
	for _, field := range fields {
		if !field.Value.Present() {
			f.note("the "+field.Value.Type().String(), field.Name)
		}
	}
	(&core.Event{Fields: fields}).Walk(f.add)
	return f
}

func (f *flattening) note(what, name string) {
	if f.inexact == "" {
		f.inexact = what + " " + core.Quote(name)
	}
}

func (f *flattening) add(name string, v core.Value) {
	wanted := f.legal(name)
	given := wanted
	for f.uses[given] > 0 {
		f.uses[wanted]++
		given = wanted + "_" + strconv.Itoa(f.uses[wanted])
	}
	if f.uses[given] = 1; given != name {
		f.note("the name", name)
		f.loose = true
	}
	typed, ambiguous := typeOf(v)
	carried, same := f.Carry(typed)
	if ambiguous || !same {
		f.note("the "+v.Type().String()+" value of", name)
	}
	f.loose = f.loose || ambiguous || carried.Type() != typed.Type() && typed.Type() != core.TypeBool && typed.Type() != core.TypeBytes
	f.attributes = append(f.attributes, core.Field{Name: given, Value: carried})
}

// typeOf gives untyped text a type: the number or bool of which it is the usual spelling, or else string. It is
// ambiguous if predicates would take it for either.
func typeOf(v core.Value) (typed core.Value, ambiguous bool) {
	if v.Type() != core.TypeUntyped {
		return v, false
	}
	reading, ambiguous := readingOf(v)
	if ambiguous && reading.String() == v.String() {
		return reading, true
	}
	return core.StringValue(v.String()), ambiguous
}

// readingOf returns the number or bool that a value is or reads as.
func readingOf(v core.Value) (core.Value, bool) {
	if n, ok := v.Int(); ok {
		return core.IntValue(n), true
	}
	if x, ok := v.Float(); ok {
		return core.FloatValue(x), true
	}
	b, ok := v.Bool()
	return core.BoolValue(b), ok
}

// legal returns the name if the broker has such names and it is none of ours, or else one like it.
func (d Dialect) legal(name string) string {
	spelling := []byte(name)
	for i, c := range spelling {
		if !d.InName(c, false) {
			spelling[i] = '_'
		}
	}
	if name == "" || !d.InName(spelling[0], true) || strings.HasPrefix(name, Prefix) {
		return "_" + string(spelling)
	}
	return string(spelling)
}
