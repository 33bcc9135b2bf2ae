package filter

import "github.com/espalier-pubsub/espalier/core"

// budgetOf returns a handle for Spend that does not keep the subscription's parsed document in memory.
func budgetOf(b *core.Build) *core.Build {
	lean := *b
	lean.Args = nil
	return &lean
}

// spendOnSearch charges one pass over a value's text, unless that costs no more than any other predicate.
func spendOnSearch(b *core.Build, v core.Value) {
	const bytesPerUnit, longestFree = 16, 256
	if text, _ := v.Text(); len(text) > longestFree {
		b.Spend(len(text) / bytesPerUnit)
	}
}

func metered(b *core.Build, search relation) relation {
	return func(v, operand core.Value) bool {
		spendOnSearch(b, v)
		return search(v, operand)
	}
}
