package wasm

import (
	"strings"
	"time"

	"github.com/tetratelabs/wazero/api"

	"github.com/espalier-pubsub/espalier/core"
)

// state is what the broker keeps for one operator of a module: under each key some values, some matches
// and a timer. Being declared state, it is charged to the subscription, traced and saved.
type state struct {
	values *core.Table[[]core.Value]
	held   *core.Table[core.Match]
	timers *core.Table[struct{}]
}

// entrySize is about what the broker needs for an entry. It applies the budget only after a call.
const entrySize = 256

func newState(b *core.Build) *state {
	s := &state{core.NewTable[[]core.Value](b), core.NewTable[core.Match](b), core.NewTable[struct{}](b)}
	s.values.Describe(func(e *core.Entry[[]core.Value]) string {
		var texts []string
		for _, v := range e.Get() {
			texts = append(texts, v.String())
		}
		return core.Quote(e.Key()) + " = " + plainText(strings.Join(texts, ", "))
	})
	s.held.Describe(func(e *core.Entry[core.Match]) string {
		return core.Quote(e.Key()) + " holds " + plainText(strings.Join(e.Get().IDs(), " "))
	})
	s.timers.Describe(func(e *core.Entry[struct{}]) string { return core.Quote(e.Key()) + " has a timer" })
	return s
}

// forOperators makes a host function that fails outside an operator's steps and timers.
func forOperators(name, signature string, run func(in *instance, a arguments) uint64) hostFunction {
	return hostFunction{name, signature, func(in *instance, a arguments) uint64 {
		if in.state == nil {
			panic(misuse("it called %q, which is only for an operator that is given matches or a timer", name))
		}
		return run(in, a)
	}}
}

// key reads a key that an entry may come to keep.
func (in *instance) key(a arguments) string {
	in.charge(entrySize + int(a.number(1)))
	return in.text(a, 0)
}

var operatorFunctions = []hostFunction{
	forOperators("child", "i:i", func(in *instance, a arguments) uint64 { return api.EncodeI32(in.match(a.number(0)).child) }),
	forOperators("now", ":l", func(in *instance, _ arguments) uint64 { return uint64(in.build.Now().Nanos) }),
	forOperators("derive", ":i", func(in *instance, _ arguments) uint64 {
		in.charge(entrySize)
		return in.newHandle(core.MatchOf(in.build.Derive()))
	}),
	forOperators("join", "ii:i", func(in *instance, a arguments) uint64 {
		joined := core.Join(in.match(a.number(0)).Match, in.match(a.number(1)).Match)
		in.charge(8 * len(joined.Events))
		return in.newHandle(joined)
	}),
	// Matches are emitted when the call has returned, so that the output filters' time is not the module's.
	forOperators("emit", "i", func(in *instance, a arguments) uint64 {
		in.charge(handleSize)
		in.emitted = append(in.emitted, in.match(a.number(0)).Match)
		return 0
	}),
	forOperators("load", "iiii:i", func(in *instance, a arguments) uint64 {
		if e := in.state.values.First(in.text(a, 0)); e != nil {
			for _, v := range e.Get() {
				in.add(v)
			}
		}
		return in.reply(a, 2)
	}),
	forOperators("store", "iiii", func(in *instance, a arguments) uint64 {
		key, values := in.key(a), in.values(a, 2)
		switch e := in.state.values.First(key); {
		case e != nil && values == nil:
			e.Remove()
		case e != nil:
			e.Set(values)
		case values != nil:
			in.state.values.Add(key, values)
		}
		return 0
	}),
	forOperators("hold", "iii", func(in *instance, a arguments) uint64 {
		in.state.held.Add(in.key(a), in.match(a.number(2)).Match)
		return 0
	}),
	forOperators("held", "iiii:i", func(in *instance, a arguments) uint64 {
		for e := range in.state.held.Under(in.text(a, 0)) {
			in.add(core.IntValue(int64(in.newHandle(e.Get()))))
		}
		return in.reply(a, 2)
	}),
	forOperators("release", "iii", func(in *instance, a arguments) uint64 {
		left := a.number(2)
		for e := range in.state.held.Under(in.text(a, 0)) {
			if left == 0 {
				break
			}
			e.Remove()
			left--
		}
		return 0
	}),
	forOperators("set_timer", "iil", func(in *instance, a arguments) uint64 {
		in.setTimer(in.key(a), time.Duration(a.stack[2]))
		return 0
	}),
	forOperators("timer_key", "ii:i", func(in *instance, a arguments) uint64 {
		in.add(core.StringValue(in.timerKey))
		return in.reply(a, 0)
	}),
}

// shortestTimer keeps a timer that sets itself again from holding the broker at one instant.
const shortestTimer = time.Millisecond

func (in *instance) setTimer(key string, after time.Duration) {
	e := in.state.timers.First(key)
	switch {
	case after < 0:
		if e != nil {
			e.Remove()
		}
		return
	case !in.module.hasTimer:
		panic(misuse("it set a timer, but does not export %q", exports[exportTimer].name))
	case e == nil:
		e = in.state.timers.Add(key, struct{}{})
	}
	e.SetDeadline(in.build.Now(), max(after, shortestTimer))
}
