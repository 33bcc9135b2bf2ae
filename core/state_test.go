package core_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
)

// The table is held against a map of slices, and restarted from its ledger now and then.
func TestATableKeepsEachKeysOrder(t *testing.T) {
	keys := []string{"a", "b", "c"}
	for seed := range 40 {
		var table *core.Table[int]
		holder := core.Operator{Tag: "holder", New: func(b *core.Build) (core.Node, error) {
			table = core.NewTable[int](b)
			return nil, nil
		}}
		r := start(t, basics(holder, new(coretest.Ledger).Service()))
		s := r.subscribe(durable("d", `<holder/>`))
		model := map[string][]int{}
		for i, draw := range rapid.SliceOfN(rapid.IntRange(0, 1<<20), 30, 60).Example(seed) {
			key, other, action, nth := keys[draw%3], keys[draw/3%3], draw/9%6, draw/54
			if action == 0 {
				s.Close()
				s = r.subscribe(durable("d", `<holder/>`))
			}
			must(t, r.Update(t.Context(), func(*core.Tx) error {
				entries := slices.Collect(table.Under(key))
				if action < 4 || len(entries) == 0 {
					table.Add(key, i)
					model[key] = append(model[key], i)
					return nil
				}
				nth %= len(entries)
				model[key] = slices.Delete(model[key], nth, nth+1)
				if action == 4 {
					entries[nth].Remove()
				} else {
					entries[nth].Move(other)
					model[other] = append(model[other], entries[nth].Get())
				}
				return nil
			}))
			for _, key := range keys {
				var got []int
				for entry := range table.Under(key) {
					got = append(got, entry.Get())
				}
				equal(t, fmt.Sprint(got), fmt.Sprint(model[key]))
				if len(got) > 0 {
					equal(t, table.Last(key).Get(), got[len(got)-1])
				}
			}
		}
	}
}

func TestStateOfAnyShapeIsChargedToTheBudget(t *testing.T) {
	type nested struct{ words map[int]*[]string }
	hoard := core.Operator{Tag: "hoard", Children: core.ExactlyOne, New: func(b *core.Build) (core.Node, error) {
		state := core.State[nested](b)
		return core.EachMatch(func(m core.Match) {
			n, _ := m.Last().Get("n").Int()
			state.Set(nested{map[int]*[]string{1: {string(make([]byte, n))}}})
		}), nil
	}}
	r := start(t, basics(hoard))
	s := r.subscribe(`<subscription memory="10KiB"><hoard><all/></hoard></subscription>`)
	for _, c := range []struct {
		bytes int64
		want  string
	}{{9000, ""}, {9000, ""}, {11000, "gap:1"}} {
		_, err := r.session.Publish(t.Context(), numbered("A", c.bytes))
		must(t, err)
		expect(t, s, c.want)
	}
}
