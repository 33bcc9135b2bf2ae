package coretest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

// TestDispatcher is the conformance suite for dispatchers. It starts d in brokers of its own, with the
// parameters given as name, value, name, value, and checks that:
//
//   - its index finds every leaf whose constraints an event meets, while leaves come and go;
//   - it does so among thousands of leaves, and with each operation that it offers passes over most others;
//   - subscribers get each of their events once, in order.
func TestDispatcher(t *testing.T, d core.Dispatcher, params ...string) {
	t.Helper()
	for _, c := range dispatcherChecks(d) {
		t.Run(c.name, func(t *testing.T) {
			if err := c.runOn(t.Context(), d, params); err != nil {
				t.Fatal(err)
			}
		})
	}
}

// trial is a running dispatcher that one check has to itself.
type trial struct {
	ctx    context.Context
	broker *core.Broker
	index  core.Index
}

type check struct {
	name string
	run  func(trial) error
}

func dispatcherChecks(d core.Dispatcher) []check {
	checks := []check{
		{"FindsLeavesAsTheyComeAndGo", trial.churn},
		{"FindsLeavesOfUnknownOperations", trial.unknownOperation},
		{"DeliversOnceInOrder", trial.deliver},
	}
	for _, op := range d.Offers {
		if slices.Contains(operations, op) {
			checks = append(checks, check{"Indexes" + op, func(t trial) error { return t.selective(op) }})
		}
	}
	return checks
}

func (c check) runOn(ctx context.Context, d core.Dispatcher, params []string) (err error) {
	t, build := trial{ctx: ctx}, d.New
	d.New = func(s *core.Setup) (_ core.Index, err error) {
		t.index, err = build(s)
		return t.index, err
	}
	if t.broker, err = core.Start(ctx, core.Select(onTopic, atOnce).Configure(d, params...), core.Options{}); err != nil {
		return err
	}
	return errors.Join(c.run(t), t.broker.Close(ctx))
}

// compare returns how many candidates the index has for e, or how they differ from a scan of the leaves.
func (t trial) compare(e *core.Event, leaves []*core.Leaf) (int, error) {
	others := core.NewLeaf()
	candidates := t.index.Match(e, []*core.Leaf{others})
	if len(candidates) == 0 || candidates[0] != others {
		return 0, errors.New("the index did not append to the candidates that another dispatcher found")
	}
	found := map[*core.Leaf]bool{}
	for _, leaf := range candidates[1:] {
		found[leaf] = true
	}
	for _, leaf := range leaves {
		if !found[leaf] && meetsAll(e, leaf.Constraints()) {
			return 0, fmt.Errorf("the index missed the leaf %s for the event %s", describeLeaf(leaf), describeEvent(e))
		}
		delete(found, leaf)
	}
	for leaf := range found {
		return 0, fmt.Errorf("the index still has the leaf %s, which was removed", describeLeaf(leaf))
	}
	return len(candidates) - 1, nil
}

// churn lets the number of leaves swell and shrink to nothing, so that an index splits and collapses.
func (t trial) churn() error {
	var leaves []*core.Leaf
	for seed, peak := range []int{30, 30, 30, 300, 300, 1500} {
		random := sampler{rand.New(rand.NewPCG(uint64(seed), 1))}
		for growing := true; growing || len(leaves) > 0; growing = growing && len(leaves) < peak {
			if adding := (random.IntN(4) > 0) == growing; adding {
				leaves = append(leaves, random.leaf())
				t.index.Add(leaves[len(leaves)-1])
			} else if len(leaves) > 0 {
				i := random.IntN(len(leaves))
				t.index.Remove(leaves[i])
				leaves = slices.Delete(leaves, i, i+1)
			}
			if random.IntN(peak) >= 100 {
				continue
			}
			if _, err := t.compare(random.event(), leaves); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t trial) unknownOperation() error {
	var leaves []*core.Leaf
	for range 100 {
		leaves = append(leaves, core.NewLeaf(core.Constraint{Op: "NEAR", Name: "place"}))
		t.index.Add(leaves[len(leaves)-1])
	}
	_, err := t.compare(&core.Event{}, leaves)
	return err
}

func (t trial) selective(op string) error {
	const count, mostCandidates = 5000, 50
	leaves := make([]*core.Leaf, count)
	for i := range leaves {
		constraint, _ := selectiveCase(op, i)
		leaves[i] = core.NewLeaf(constraint)
		t.index.Add(leaves[i])
	}
	for i := range 10 {
		_, e := selectiveCase(op, i)
		if n, err := t.compare(e, leaves); err != nil {
			return err
		} else if n > mostCandidates {
			return fmt.Errorf("the dispatcher offers %s, but has %d candidates among %d leaves for an event that satisfies %d at most", op, n, count, i+1)
		}
	}
	return nil
}

var (
	atOnce  = core.Policy{Tag: "atOnce", Default: true, New: func(*core.Build) (core.Delivery, error) { return core.Delivery{}, nil }}
	onTopic = core.Predicate{
		Tag: "onTopic", Standalone: true, Params: core.Params{core.String("pattern")},
		New: func(b *core.Build) (core.Condition, error) {
			constraints := []core.Constraint{topicConstraint(b.String("pattern"))}
			return core.Condition{Holds: func(e *core.Event) bool { return meetsAll(e, constraints) }, Constraints: constraints}, nil
		},
	}
)

func (t trial) deliver() error {
	const topics, events = 20, 200
	session := t.broker.Session(core.Client{})
	subscriptions, want := make([]*core.Subscription, topics), make([][]string, topics)
	for i := range subscriptions {
		root := core.NewElement("subscription").Add(
			core.NewElement("onTopic", "pattern", fmt.Sprint("t/", i)), core.NewElement("onTopic", "pattern", fmt.Sprint("*/", i, "/**")))
		var err error
		if subscriptions[i], err = session.Subscribe(t.ctx, core.Source{Root: root}); err != nil {
			return err
		}
	}
	for n := range events {
		id := fmt.Sprint("e", n)
		want[n%topics] = append(want[n%topics], id)
		if _, err := session.Publish(t.ctx, &core.Event{ID: id, Topic: fmt.Sprint("/t/", n%topics)}); err != nil {
			return err
		}
	}
	for i, s := range subscriptions {
		notifications, err := s.Take(make([]core.Notification, 0, events))
		var got []string
		for _, n := range notifications {
			got = append(got, core.Match{Events: n.Events}.IDs()...)
		}
		if err != nil || !slices.Equal(got, want[i]) {
			return errors.Join(err, fmt.Errorf("the subscriber to t/%d got %v, not %v", i, got, want[i]))
		}
	}
	return nil
}
