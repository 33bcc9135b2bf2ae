package core_test

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// The declaration checks the parameters, so New reads them without a test.
func ExamplePredicate() {
	longer := core.Predicate{
		Tag: "longer",
		Doc: "Holds when a text has more than so many bytes.",
		Params: core.Params{
			core.String("name").Required().Doc("The attribute."),
			core.Int("than").Required().Positive().Doc("The number of bytes."),
		},
		New: func(b *core.Build) (core.Condition, error) {
			name, than := b.String("name"), b.Int("than")
			return core.Condition{Holds: func(e *core.Event) bool {
				text, _ := e.Get(name).Text()
				return len(text) > than
			}}, nil
		},
	}
	printMatches(longer, `<filter><longer name="user" than="3"/></filter>`, `{"user":"ada"} {"user":"grace"}`)
	printMatches(longer, `<filter><longer name="user" than="0"/></filter>`, ``)
	// Output:
	// user=grace
	// example.xml:1:29: "than" of <longer>: it must be above zero
}

// An operator declares its state, so that the broker can bound it, show it and save it.
func ExampleOperator() {
	record := core.Operator{
		Tag:      "record",
		Doc:      "Passes a match when an attribute is higher than ever before.",
		Params:   core.Params{core.String("name").Required().Doc("The attribute.")},
		Children: core.ExactlyOne,
		New: func(b *core.Build) (core.Node, error) {
			name, highest := b.String("name"), core.State[float64](b)
			return core.EachMatch(func(m core.Match) {
				if value, ok := m.Last().Get(name).Float(); ok && value > highest.Get() {
					highest.Set(value)
					b.Emit(m)
				}
			}), nil
		},
	}
	printMatches(record, `<record name="load"><filter/></record>`, `{"load":3} {"load":2} {"load":5}`)
	// Output:
	// load=3
	// load=5
}

// A table keeps state under keys, and each entry may have a timer.
func ExampleNewTable() {
	silent := core.Operator{
		Tag:      "silent",
		Doc:      "Passes the last match of a sensor that has said nothing since.",
		Params:   core.Params{core.Duration("for").Required().Positive().Doc("How long the silence must last.")},
		Children: core.ExactlyOne,
		New: func(b *core.Build) (core.Node, error) {
			silence, latest := b.Duration("for"), core.NewTable[core.Match](b)
			latest.OnDue(func(entry *core.Entry[core.Match]) {
				b.Emit(entry.Get())
				entry.Remove()
			})
			return core.EachMatch(func(m core.Match) {
				sensor := m.Last().Get("sensor").String()
				if earlier := latest.First(sensor); earlier != nil {
					earlier.Remove()
				}
				latest.Add(sensor, m).SetDeadline(m.End, silence)
			}), nil
		},
	}
	printMatches(silent, `<silent for="1m"><filter/></silent>`, `
		{"@time":"2026-01-05T09:00:00Z","sensor":"attic"}
		{"@time":"2026-01-05T09:00:10Z","sensor":"cellar"}
		{"@time":"2026-01-05T09:00:50Z","sensor":"attic"}
		{"@time":"2026-01-05T09:01:40Z","sensor":"attic"}`)
	// Output: sensor=cellar
}

func ExamplePolicy() {
	pairs := core.Policy{
		Tag: "inPairs",
		Doc: "Delivers matches two at a time.",
		New: func(b *core.Build) (core.Delivery, error) {
			held := core.State[[]core.Match](b)
			return core.Delivery{Node: core.EachMatch(func(m core.Match) {
				if held.Set(append(held.Get(), m)); len(held.Get()) == 2 {
					b.Emit(core.Join(held.Get()...))
					held.Set(nil)
				}
			})}, nil
		},
	}
	printMatches(pairs, `<subscribe><filter/><notification><inPairs/></notification></subscribe>`, `{"n":1} {"n":2} {"n":3} {"n":4}`)
	// Output:
	// n=1 n=2
	// n=3 n=4
}

func ExampleInputFilter() {
	users := core.InputFilter{
		Name: "users",
		Doc:  "Refuses an event without a user, and puts the user in lower case.",
		New: func(*core.Setup) (core.Admit, error) {
			return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
				user, ok := e.Get("user").Text()
				if !ok {
					return nil, core.Errorf(core.CodeRejected, "the event names no user")
				}
				return e.With("user", core.StringValue(strings.ToLower(user))), nil
			}, nil
		},
	}
	printMatches(users, `<filter><EQ name="user" value="ada"/></filter>`, `{"user":"Ada"} {"host":"db1"}`)
	// Output:
	// user=ada
	// refused by the input-filter "users": the event names no user
}

// An output filter comes after matching, so a subscription can test what it is not shown.
func ExampleOutputFilter() {
	noSalaries := core.OutputFilter{
		Name: "no-salaries",
		Doc:  "Keeps the attribute salary out of notifications.",
		New: func(*core.Setup) (core.Release, error) {
			return func(_ *core.Subscription, events []*core.Event) ([]*core.Event, error) {
				shown := make([]*core.Event, len(events))
				for i, e := range events {
					shown[i] = e.Without("salary")
				}
				return shown, nil
			}, nil
		},
	}
	printMatches(noSalaries, `<filter><GT name="salary" value="50"/></filter>`, `{"user":"ada","salary":70} {"user":"bob","salary":40}`)
	// Output: user=ada
}

// What the calls of a protocol share belongs in a service, which the protocol brings and finds by its type.
func ExampleProtocol() {
	type roll struct{ taken atomic.Int64 }
	tickets := core.Service{
		Name: "tickets",
		Doc:  "Counts the tickets that were taken.",
		New:  func(*core.Setup) (any, error) { return new(roll), nil },
	}
	ticket := core.Protocol{
		Tag:   "ticket",
		Doc:   "Takes the next number.",
		Rules: core.Rules{Brings: []core.Component{tickets}},
		Handle: func(r *core.Request) (*core.Element, error) {
			numbers, _ := core.Find[*roll](r.Session.Broker())
			return core.NewElement("number", "is", strconv.FormatInt(numbers.taken.Add(1), 10)), nil
		},
	}

	ctx := context.Background()
	broker, err := core.Start(ctx, core.Select(content.Dispatcher, ticket), core.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer broker.Close(ctx)
	message := core.NewElement("protocol").Add(core.NewElement("ticket"), core.NewElement("ticket"))
	answers, err := broker.Session(core.Client{}).Send(ctx, message)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", parser.AppendElement(nil, answers))
	// Output: <protocol><number is="1"/><number is="2"/></protocol>
}

// New only checks and allocates, since it also runs when a plan is merely checked. Resources belong in the steps
// that it adds.
func ExampleService() {
	archive := core.Service{
		Name:   "archive",
		Doc:    "Says when it would open and close its file.",
		Params: core.Params{core.String("file").Default("events.log").Doc("The file.")},
		New: func(s *core.Setup) (any, error) {
			file := s.String("file")
			s.OnStart(func(context.Context) error { _, err := fmt.Println("open", file); return err })
			s.OnStop(func(context.Context) error { _, err := fmt.Println("close", file); return err })
			return file, nil
		},
	}
	plan := core.Select(content.Dispatcher).Configure(archive, "file", "audit.log")
	fmt.Println("problems:", plan.Check())

	ctx := context.Background()
	broker, err := core.Start(ctx, plan, core.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := broker.Close(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// problems: <nil>
	// open audit.log
	// close audit.log
}
