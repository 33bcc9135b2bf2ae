package topic

import (
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
)

func TestConformance(t *testing.T) { coretest.TestDispatcher(t, Dispatcher) }

func TestNothingIsLeftOnceAllLeavesAreGone(t *testing.T) {
	built, err := Dispatcher.New(nil)
	if err != nil {
		t.Fatal(err)
	}
	x, leaves := built.(*index), []*core.Leaf{core.NewLeaf()}
	for _, key := range []string{"a", "a", "@id", "a/*", "a/*/b", "a/*/**", "**", "*"} {
		leaves = append(leaves, core.NewLeaf(core.Constraint{Op: "ANY", Name: key}),
			core.NewLeaf(core.Constraint{Op: "TOPIC", Name: "@topic", Values: []core.Value{core.StringValue(key)}}))
	}
	for _, change := range []func(*core.Leaf){x.Add, x.Remove} {
		for _, leaf := range leaves {
			change(leaf)
		}
	}
	if len(x.exact)+len(x.patterns.next)+len(x.names)+len(x.envelope)+len(x.places) > 0 {
		t.Errorf("left over: %+v", x)
	}
}
