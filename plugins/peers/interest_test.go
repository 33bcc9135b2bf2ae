package peers

import (
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// advertised is an index that knows of each leaf only what a peer would.
type advertised map[*core.Leaf]func(*core.Event) bool

func (x advertised) Add(leaf *core.Leaf) {
	constraints, err := wantOf(leaf.Constraints()).constraints()
	if err != nil {
		panic(err)
	}
	x[leaf] = meeting(constraints)
}

func (x advertised) Remove(leaf *core.Leaf) { delete(x, leaf) }

func (x advertised) Match(e *core.Event, candidates []*core.Leaf) []*core.Leaf {
	for leaf, meets := range x {
		if meets(e) {
			candidates = append(candidates, leaf)
		}
	}
	return candidates
}

func TestAnAdvertisedInterestSelectsWhatItsLeafDoes(t *testing.T) {
	t.Parallel()
	coretest.TestDispatcher(t, core.Dispatcher{
		Name: "advertised", Doc: "Judges as a peer does.", Example: `<dispatcher use="advertised"/>`, Offers: content.Dispatcher.Offers,
		New: func(*core.Setup) (core.Index, error) { return advertised{}, nil },
	})
}

func TestAConstraintThatIsTooLongIsLeftOutOfItsWant(t *testing.T) {
	long := core.Constraint{Op: "EQ", Name: "a b", Values: []core.Value{core.StringValue(strings.Repeat("x", longestWant))}}
	constraints, err := wantOf([]core.Constraint{long, {Op: "ANY", Name: "c d"}}).constraints()
	ct.Must(t, err)
	ct.Equal(t, len(constraints), 1)
	ct.Equal(t, constraints[0].Name, "c d")
}
