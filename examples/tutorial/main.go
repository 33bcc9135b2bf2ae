//go:build wasip1

// Jump is a WebAssembly module with the operator <jump>.
package main

import (
	"math"

	"github.com/espalier-pubsub/espalier/plugins/wasm/guest"
)

var jump = guest.Operator{
	Tag: "jump",
	Doc: "Passes a match whose value is far from the one before.",
	Params: guest.Params{
		guest.String("name").Required(),
		guest.Float("over").Required(),
		guest.String("by").Required(),
	},
	Children: guest.ExactlyOne,
	New: func(b *guest.Build) (guest.Node, error) {
		name, over := b.String("name"), b.Float("over")
		by := b.String("by")
		return guest.EachMatch(func(m guest.Match) {
			key := m.Last().Get(by).String()
			now, ok := m.Last().Get(name).Float()
			if !ok {
				return
			}
			if before, ok := b.Load(key).Float(); ok && math.Abs(now-before) > over {
				b.Emit(m)
			}
			b.Store(key, guest.FloatValue(now))
		}), nil
	},
}

func init() { guest.Declare(jump) }

func main() {}
