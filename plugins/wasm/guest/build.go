//go:build wasm

package guest

import (
	"time"
	"unsafe"
)

// Build is what an operator is built from, and afterwards its handle on the service. Its own methods,
// but for OnTimer, work only inside the operator's [Node] and timer function.
//
// Under any key the service keeps some values, some matches and a timer for the operator. Unlike the
// module's variables, they show in explain, count against the subscription's budget, and are saved with
// a durable subscription. Past the budget the oldest vanish, and the subscriber is told.
type Build struct {
	Args
	onTimer func(key string)
}

// Emit hands a match to the operator's parent.
func (*Build) Emit(m Match) { hostEmit(m.handle) }

// Derive returns a new, empty event that stands at this step, for the operator to fill and emit.
func (*Build) Derive() Event { return Event{hostDerive()} }

// Now returns the time of this step, which in a replay is that of the events.
func (*Build) Now() time.Time { return time.Unix(0, hostNow()).UTC() }

// Fail ends the subscription with an error when the call returns.
func (*Build) Fail(err error) { hostFail(err.Error()) }

func load(key string) []byte {
	return ask(func(buffer unsafe.Pointer, room uint32) uint32 { return hostLoad(key, buffer, room) })
}

// Load returns the first value under the key, or the absent Value.
func (*Build) Load(key string) Value { return decodeFirst(load(key)) }

// LoadAll returns all values under the key.
func (*Build) LoadAll(key string) []Value { return decodeAll(load(key)) }

// Store replaces the values under the key. Absent values are left out, and none removes the entry.
func (*Build) Store(key string, values ...Value) { hostStore(key, encode(values...)) }

// Hold keeps a match last under the key.
func (*Build) Hold(key string, m Match) { hostHold(key, m.handle) }

// Held returns the matches under the key, oldest first.
func (*Build) Held(key string) (matches []Match) {
	for _, v := range decodeAll(ask(func(buffer unsafe.Pointer, room uint32) uint32 { return hostHeld(key, buffer, room) })) {
		matches = append(matches, Match{uint32(v.number)})
	}
	return matches
}

// Release forgets the oldest n matches under the key, or all of them if n is negative. Those that Held
// returned stay good for this call.
func (*Build) Release(key string, n int) { hostRelease(key, uint32(n)) }

// OnTimer sets what happens when a key's timer fires. Call it from New.
func (b *Build) OnTimer(f func(key string)) { b.onTimer = f }

// SetTimer sets the key's timer for d after this step, in place of any that it had. The shortest is a
// millisecond.
func (*Build) SetTimer(key string, d time.Duration) { hostSetTimer(key, int64(max(d, 0))) }

// StopTimer removes the key's timer, if it has one.
func (*Build) StopTimer(key string) { hostSetTimer(key, -1) }
