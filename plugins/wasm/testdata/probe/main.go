//go:build wasip1

// Probe is the module on which the tests try package guest and the host.
package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/plugins/wasm/guest"
)

func init() {
	guest.Declare(obey, obeyIn, obeyOut, ranks, echo, params, total, pair, swarm, surroundings)
}

func main() {}

var (
	kept  [][]byte
	stale guest.Event
)

func descend(n int) int { return descend(n+1) + 1 } //nolint:staticcheck // endless on purpose

// do carries out the event's order. The build is nil in a filter.
func do(b *guest.Build, e guest.Event) (guest.Event, error) {
	switch e.Get("do").String() {
	case "loop":
		for { //nolint:staticcheck // endless on purpose
		}
	case "panic":
		panic("out of \x1b[31mcheese")
	case "allocate":
		for {
			kept = append(kept, make([]byte, 1<<20))
		}
	case "recurse":
		descend(0) //nolint:staticcheck // called to overflow the stack
	case "exit":
		os.Exit(3)
	case "sleep":
		for {
			time.Sleep(time.Hour)
		}
	case "wait":
		select {}
	case "emit":
		for {
			b.Emit(guest.MatchOf(e))
		}
	case "store":
		for i := 0; ; i++ {
			b.Store(fmt.Sprint(i), guest.BytesValue(make([]byte, 64<<10)))
		}
	case "stale":
		stale.Get("do")
	case "late":
		b.String("when")
	case "timer":
		b.SetTimer("", 0)
	case "forge":
		e.With("@publisher", guest.StringValue("root"))
	case "garble":
		e.With("text", guest.StringValue("\xff"))
	case "swell":
		e.With("text", guest.StringValue(strings.Repeat("a", 2<<20)))
	case "litter":
		times, _ := e.Get("times").Int()
		for range times {
			kept = [][]byte{make([]byte, 100<<10)}
		}
	case "refuse":
		return e, errors.New("not\ntoday")
	case "drop":
		return guest.Event{}, nil
	}
	stale = e
	return e, nil
}

var obey = guest.Operator{
	Tag: "obey", Children: guest.ExactlyOne, Params: guest.Params{guest.String("when")},
	New: func(b *guest.Build) (guest.Node, error) {
		switch b.String("when") {
		case "never":
			return nil, errors.New("never is too late")
		case "forever":
			for { //nolint:staticcheck // endless on purpose
			}
		}
		return guest.EachMatch(func(m guest.Match) {
			if _, err := do(b, m.Last()); err != nil {
				b.Fail(err)
			}
			b.Emit(m)
		}), nil
	},
}

var obeyIn = guest.InputFilter{
	Name: "obeyIn", Params: guest.Params{guest.String("topic").Required()},
	New: func(a guest.Args) (guest.Admit, error) {
		topic := a.Value("topic")
		if topic.String() == "/" {
			return nil, errors.New("the topic is empty")
		}
		return func(e guest.Event) (guest.Event, error) {
			body, _ := e.Get("@body").Bytes()
			slices.Reverse(body)
			return do(nil, e.With("@topic", topic).With("@body", guest.BytesValue(body)).Without("secret"))
		}, nil
	},
}

var obeyOut = guest.OutputFilter{
	Name: "obeyOut",
	New: func(guest.Args) (guest.Release, error) {
		return func(to guest.Subscriber, e guest.Event) (guest.Event, error) {
			if only := e.Get("only"); only.Present() && only.String() != to.ID() {
				return e.With("to", guest.StringValue(fmt.Sprint(to.Name(), to.Groups()))), nil
			}
			return do(nil, e)
		}, nil
	},
}

var ranks = guest.Predicate{
	Tag: "ranks", Standalone: true, Params: guest.Params{guest.Choice("order", "-1", "0", "1", "none").Required()},
	New: func(a guest.Args) (guest.Condition, error) {
		want := a.String("order")
		return func(e guest.Event) bool {
			order, ok := e.Get("a").Compare(e.Get("b"))
			return ok && want == fmt.Sprint(order) || !ok && want == "none"
		}, nil
	},
}

// rebuilt takes a value apart and puts it together again.
func rebuilt(v guest.Value) guest.Value {
	switch v.Type() {
	case guest.TypeString:
		text, _ := v.Text()
		return guest.StringValue(text)
	case guest.TypeInt:
		n, _ := v.Int()
		return guest.IntValue(n)
	case guest.TypeFloat:
		f, _ := v.Float()
		return guest.FloatValue(f)
	case guest.TypeBool:
		yes, _ := v.Bool()
		return guest.BoolValue(yes)
	case guest.TypeBytes:
		b, _ := v.Bytes()
		return guest.BytesValue(b)
	}
	return v
}

// deriving declares an operator that emits a new event for each match.
func deriving(tag string, fill func(b *guest.Build, from, made guest.Event) guest.Event) guest.Operator {
	return guest.Operator{Tag: tag, Children: guest.ExactlyOne, New: func(b *guest.Build) (guest.Node, error) {
		return guest.EachMatch(func(m guest.Match) { b.Emit(guest.MatchOf(fill(b, m.First(), b.Derive()))) }), nil
	}}
}

var echo = deriving("echo", func(b *guest.Build, from, made guest.Event) guest.Event {
	for _, name := range from.Names() {
		b.Store(name, from.Values(name)...)
		values := b.LoadAll(name)
		for i, v := range values {
			values[i] = rebuilt(v)
		}
		made = made.With(name, values...)
		b.Store(name)
	}
	return made
})

var total = deriving("total", func(b *guest.Build, from, made guest.Event) guest.Event {
	sum, _ := b.Load("sum").Float()
	n, _ := from.Get("n").Float()
	b.Store("sum", guest.FloatValue(sum+n))
	return made.With("sum", b.Load("sum"))
})

var surroundings = deriving("surroundings", func(_ *guest.Build, from, made guest.Event) guest.Event {
	path := from.Get("path").String()
	_, readErr := os.ReadFile(path)
	_, listErr := os.ReadDir(".")
	writeErr := os.WriteFile(path, nil, 0o600)
	reached := fmt.Sprint(readErr == nil, listErr == nil, writeErr == nil, len(os.Environ()), len(os.Args))
	return made.With("reached", guest.StringValue(reached)).With("chance", guest.StringValue(fmt.Sprint(time.Now().UnixNano(), rand.Int())))
})

var params = guest.Operator{
	Tag: "params", Doc: `Says <what> & "why".`, Example: `<params n="1"><filter/></params>`, Children: guest.OneOrMore,
	Params: guest.Params{
		guest.Int("n").Required().Positive().Doc("A number."), guest.Float("f").Default("1.5"), guest.Bool("yes"), guest.Duration("d"), guest.Size("size"),
		guest.Literal("value"), guest.Choice("side", "Left", "R&D"), guest.String("word").Repeated(), guest.String("key").Secret(),
	},
	New: func(b *guest.Build) (guest.Node, error) {
		got := guest.StringValue(fmt.Sprintln(b.Int("n"), b.Float("f"), b.Bool("yes"), b.Duration("d"), b.Int("size"),
			b.Value("value"), b.Value("value").Equal(guest.IntValue(30)), b.String("side"), b.Values("word"), b.Value("key").Present()))
		return func([]guest.Match) { b.Emit(guest.MatchOf(b.Derive().With("got", got))) }, nil
	},
}

// pair joins each match of its second child to the oldest of its first, and tells of those that wait a
// minute in vain.
var pair = guest.Operator{
	Tag: "pair", Children: guest.TwoOrMore,
	New: func(b *guest.Build) (guest.Node, error) {
		b.OnTimer(func(key string) {
			waited := b.Now().Sub(b.Held(key)[0].Last().Arrival())
			b.Release(key, -1)
			b.Emit(guest.MatchOf(b.Derive().With(key, guest.StringValue(waited.String()))))
		})
		return guest.EachMatch(func(m guest.Match) {
			held := b.Held("waiting")
			if m.Child() == 0 {
				b.Hold("waiting", m)
				b.SetTimer("waiting", time.Minute)
			} else if len(held) > 0 {
				b.Release("waiting", 1)
				b.Emit(guest.Join(held[0], m))
				if len(held) == 1 {
					b.StopTimer("waiting")
				}
			}
		}), nil
	},
}

// swarm sets many timers, each at an instant of its own, that set themselves again for ever.
var swarm = guest.Operator{
	Tag: "swarm", Children: guest.ExactlyOne,
	New: func(b *guest.Build) (guest.Node, error) {
		b.OnTimer(func(key string) { b.SetTimer(key, 0) })
		return func([]guest.Match) {
			for i := range 1000 {
				b.SetTimer(fmt.Sprint(i), time.Millisecond+time.Duration(i))
			}
		}, nil
	},
}
