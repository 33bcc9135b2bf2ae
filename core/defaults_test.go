package core_test

import (
	"fmt"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

func TestZeroLimitsStandForTheDefaults(t *testing.T) {
	var zero core.Limits
	for _, c := range []struct {
		depth, items int
		refusal      error
	}{{2, 2, nil}, {100, 1, core.DefaultLimits().TooDeep()}, {1, 20_000, core.DefaultLimits().TooManyAttributes()}} {
		items := make([]core.Value, c.items)
		for i := range items {
			items[i] = core.IntValue(1)
		}
		v := core.ListValue(items...)
		for range c.depth {
			v = core.RecordValue(core.Field{Name: "a", Value: v})
		}
		e := &core.Event{Fields: v.Fields()}
		_, decoding := core.DecodeEvent(core.AppendEvent(nil, e), &zero)
		equal(t, fmt.Sprint(decoding), fmt.Sprint(c.refusal))
		equal(t, fmt.Sprint(zero.CheckEvent(e)), fmt.Sprint(c.refusal))
	}
}
