package wasm

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// handles are the matches that one call can name. Events never enter a module's memory: it asks for the
// attributes that it wants. The numbers go on rising from call to call, so that a stale one is noticed.
type handles struct {
	before  uint32 // the last number of the previous call
	entries []handle
}

type handle struct {
	core.Match
	child int32 // which of the operator's children emitted it, or noChild
}

const (
	noChild    = -1
	handleSize = 80
)

func (h *handles) add(m core.Match, child int) uint32 {
	h.entries = append(h.entries, handle{m, int32(child)})
	return h.before + uint32(len(h.entries))
}

func (h *handles) find(number uint32) (*handle, bool) {
	if i := number - h.before - 1; i < uint32(len(h.entries)) {
		return &h.entries[i], true
	}
	return nil, false
}

func (h *handles) reset() {
	const largestIdle = 64
	h.before = (h.before + uint32(len(h.entries))) % (1 << 30)
	clear(h.entries)
	if h.entries = h.entries[:0]; cap(h.entries) > largestIdle {
		h.entries = nil
	}
}

var errStaleHandle = core.Errorf(core.CodeRejected, "it used an event or match that is not of this call; to keep one, hold it under a key")

func (in *instance) match(number uint32) *handle {
	h, ok := in.handles.find(number)
	if !ok {
		panic(fault{errStaleHandle})
	}
	return h
}

func (in *instance) newHandle(m core.Match) uint64 {
	in.charge(handleSize)
	return uint64(in.handles.add(m, noChild))
}

var eventFunctions = []hostFunction{
	{"length", "i:i", func(in *instance, a arguments) uint64 { return uint64(len(in.match(a.number(0)).Events)) }},
	{"event", "ii:i", func(in *instance, a arguments) uint64 {
		events, i := in.match(a.number(0)).Events, a.number(1)
		if i >= uint32(len(events)) {
			panic(misuse("it asked for event %d of a match that has %d", int32(i), len(events)))
		}
		return in.newHandle(core.MatchOf(events[i]))
	}},
	{"arrival", "i:l", func(in *instance, a arguments) uint64 { return uint64(in.match(a.number(0)).Last().Arrival().Nanos) }},
	{"get", "iiiii:i", func(in *instance, a arguments) uint64 {
		e, name := in.match(a.number(0)).Last(), in.text(a, 1)
		if name == "@body" && e.Body != nil {
			in.add(core.BytesValue(e.Body))
		}
		e.Any(name, func(v core.Value) bool { in.add(v); return false })
		return in.reply(a, 3)
	}},
	{"names", "iii:i", func(in *instance, a arguments) uint64 {
		seen := map[string]bool{}
		in.match(a.number(0)).Last().Walk(func(name string, _ core.Value) {
			if in.work(len(name)); !seen[name] {
				seen[name] = true
				in.charge(len(name))
				in.add(core.StringValue(name))
			}
		})
		return in.reply(a, 1)
	}},
	{"with", "iiiii:i", func(in *instance, a arguments) uint64 {
		e := in.match(a.number(0)).Last()
		changed := with(e, in.text(a, 1), in.values(a, 3))
		if err := in.sandbox.limits().CheckEvent(changed); err != nil {
			panic(fault{err})
		}
		in.charge(changed.Size() - len(changed.Body)) // nested attributes are copied too
		return in.newHandle(core.MatchOf(changed))
	}},
}

// with returns a copy of e in which the attribute, or the part of the envelope, has just these values.
func with(e *core.Event, name string, values []core.Value) *core.Event {
	switch {
	case name == "":
		panic(misuse("it set an attribute that has no name"))
	case slices.Contains([]string{"@id", "@time", "@recipient", "@publisher"}, name):
		panic(misuse("it set %s, but of the envelope only @topic, @contentType and @body may be set", name))
	case name == "@topic", name == "@contentType", name == "@body":
		return withEnvelope(e, name, values)
	case len(values) == 0:
		return e.Without(name)
	case len(values) == 1:
		return e.With(name, values[0])
	}
	return e.With(name, core.ListValue(values...))
}

func withEnvelope(e *core.Event, name string, values []core.Value) *core.Event {
	var content []byte
	if len(values) > 0 {
		var isBytes bool
		if content, isBytes = values[0].Bytes(); !isBytes {
			content = []byte(values[0].String())
		}
	}
	changed := e.Derive()
	switch name {
	case "@topic":
		changed.Topic = string(content)
	case "@contentType":
		changed.ContentType = string(content)
	default:
		changed.Body = content
	}
	return changed
}
