package core_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

type diary []string

func (d *diary) take() string {
	defer func() { *d = nil }()
	return strings.Join(*d, ", ")
}

// tracked is a service that notes its life in a diary, and fails to start if its version is "bad".
func tracked(name string, d *diary, rules core.Rules) core.Service {
	return core.Service{Name: name, Rules: rules, Params: core.Params{core.String("v")}, New: func(s *core.Setup) (any, error) {
		note := func(what string) func(context.Context) error {
			return func(context.Context) error {
				if *d = append(*d, what+" "+name+s.String("v")); what == "start" && s.String("v") == "bad" {
					return errors.New("port taken")
				}
				return nil
			}
		}
		if len(rules.Needs) > 0 {
			core.Find[*diary](s)
		}
		s.OnStart(note("start"))
		s.OnStop(note("stop"))
		return d, nil
	}}
}

func TestASwapStartsTheNewBeforeStoppingTheOldAndKeepsTheUnchanged(t *testing.T) {
	var d diary
	base, user, other := tracked("base", &d, core.Rules{}), tracked("user", &d, core.Rules{Needs: []string{"base"}}), tracked("other", &d, core.Rules{})
	plan := func(baseVersion, otherVersion string) core.Plan {
		return basics(user).Configure(base, "v", baseVersion).Configure(other, "v", otherVersion)
	}
	must(t, plan("1", "1").Check())
	equal(t, d.take(), "")
	r := start(t, plan("1", "1"))
	equal(t, d.take(), "start base1, start user, start other1")

	must(t, r.Apply(t.Context(), plan("1", "2")))
	equal(t, d.take(), "start other2, stop other1")
	must(t, r.Apply(t.Context(), plan("2", "2")))
	equal(t, d.take(), "start base2, start user, stop user, stop base1")

	refused(t, r.Apply(t.Context(), plan("3", "bad")), core.CodeUnavailable, `"other" did not start: port taken`)
	equal(t, d.take(), "start base3, start user, start otherbad, stop otherbad, stop user, stop base3")
	equal(t, r.Generation(), 3)
	must(t, r.Close(t.Context()))
	equal(t, d.take(), "stop other2, stop user, stop base2")
}

func TestSubscriptionsKeepTheirOperatorsAndRunsAcrossASwap(t *testing.T) {
	r := start(t, basics())
	const xml = `<then><is>A</is><is>B</is></then>`
	old := r.subscribe(xml)
	r.publish("A1")

	either := core.Operator{Tag: "then", Children: core.OneOrMore, New: func(b *core.Build) (core.Node, error) { return core.Union(b), nil }}
	must(t, r.Apply(t.Context(), core.Select(dispatcher("other", new(scan)), all, either, pushing, mark)))
	young := r.subscribe(xml)
	r.publish("B1")
	expect(t, old, "A1+B1'")
	expect(t, young, "B1'")

	refused(t, r.Apply(t.Context(), core.Select(scanner, all, pushing)), core.CodeInUse, `operator "then" is in use by the subscriptions s1, s2`)
	old.Close()
	young.Close()
	must(t, r.Apply(t.Context(), core.Select(scanner, all, pushing)))
}

func TestAServiceThatASubscriptionHoldsCannotBeReplaced(t *testing.T) {
	var d diary
	holder := core.Operator{Tag: "holder", New: func(b *core.Build) (core.Node, error) {
		core.Find[*diary](b)
		return nil, nil
	}}
	plan := func(v string) core.Plan { return basics(holder).Configure(tracked("base", &d, core.Rules{}), "v", v) }
	r := start(t, plan("1"))
	r.subscribe(`<holder/>`)
	must(t, r.Apply(t.Context(), plan("1")))
	must(t, r.Apply(t.Context(), plan("1")))
	refused(t, r.Apply(t.Context(), plan("2")), core.CodeInUse, `service "base"`, "s1")
}

func TestWhatIsFixedIsRefusedByNameAlone(t *testing.T) {
	var d diary
	fixed := tracked("store", &d, core.Rules{Fixed: true})
	r := start(t, basics().Configure(fixed, "v", "hush"))
	for _, plan := range []core.Plan{basics(), basics(fixed)} {
		err := r.Apply(t.Context(), plan)
		refused(t, err, core.CodeConflict)
		equal(t, err.Error(), `the service "store" cannot be added, changed or removed without a restart`)
	}
}

func TestStandingSubscriptionsLastAsLongAsThePlansRepeatThem(t *testing.T) {
	var seen diary
	note := core.Policy{Tag: "note", New: func(*core.Build) (core.Delivery, error) {
		return core.Delivery{Sink: func(_ *core.Tx, n core.Notification) { seen = append(seen, n.Subscription+":"+show(n)) }}, nil
	}}
	plan := func(trees ...string) core.Plan {
		p := basics(note)
		for i, tree := range trees {
			p.Standing = append(p.Standing, source(t, fmt.Sprintf(`<subscribe name="n%d">%s<notification><note/></notification></subscribe>`, i, tree)))
		}
		return p
	}
	const pairs = `<then><is>A</is><is>B</is></then>`
	r := start(t, plan(pairs, pairs, `<all/>`))
	r.publish("A1")
	must(t, r.Apply(t.Context(), plan("\n"+pairs, `<is>C</is>`)))
	r.publish("B1", "C1")
	equal(t, seen.take(), "n2:A1, n0:A1+B1, n1:C1")
	refused(t, plan(`<nope/>`).Check(), core.CodeUnknownTag)
}

func TestSwapsUnderLoadLoseNothing(t *testing.T) {
	const pairs = 2000
	r := start(t, basics())
	s := r.subscribe(`<then><is>A</is><is>B</is></then>`)
	done := make(chan error)
	go func() {
		var err error
		for i := range pairs {
			err = errors.Join(err, r.try(fmt.Sprint("A", i)), r.try(fmt.Sprint("B", i)))
		}
		done <- err
	}()
	for i := range pairs {
		if i%20 == 0 {
			must(t, r.Apply(t.Context(), core.Select(dispatcher(fmt.Sprint("d", i), new(scan)), all, then, pushing)))
		}
		n, err := s.Next(t.Context())
		must(t, err)
		equal(t, show(n), fmt.Sprintf("A%d+B%d", i, i))
	}
	must(t, <-done)
}

func TestAComponentIsSetUpAgainWhenItsFileChanges(t *testing.T) {
	var d diary
	reader := core.Service{Name: "reader", Params: core.Params{core.String("file"), core.String("also").Repeated()}, New: func(s *core.Setup) (any, error) {
		_, content, err := s.ReadFile("file")
		_, more, moreErr := s.ReadFiles("also")
		d = append(d, fmt.Sprintf("%s%s", content, more))
		return nil, cmp.Or(err, moreErr)
	}}
	dir := t.TempDir()
	args := core.NewElement("service", "file", "words", "also", "more")
	args.Position.File = filepath.Join(dir, "config.xml")
	plan := basics()
	plan.Uses = append(plan.Uses, core.Use{Component: reader, Args: args})
	refused(t, plan.Check(), core.CodeNotFound, "words")
	d.take()

	r := start(t, basics())
	for _, content := range [][2]string{{"one", "a"}, {"one", "a"}, {"two", "a"}, {"two", "b"}} {
		must(t, os.WriteFile(filepath.Join(dir, "words"), []byte(content[0]), 0o600))
		must(t, os.WriteFile(filepath.Join(dir, "more"), []byte(content[1]), 0o600))
		must(t, r.Apply(t.Context(), plan))
	}
	equal(t, d.take(), "one[a], two[a], two[b]")
}
