package core_test

import (
	"errors"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

func TestATreeIsReleasedOnceWhetherOrNotItCameIntoForce(t *testing.T) {
	var d diary
	note := func(what string) func() { return func() { d = append(d, what) } }
	holder := core.Operator{Tag: "hold", New: func(b *core.Build) (core.Node, error) {
		b.OnRelease(note("release"))
		b.OnStop(note("stop"))
		b.Select()
		return nil, nil
	}}
	r := start(t, basics(holder))
	named := source(t, `<hold/>`)
	named.Name = "mine"

	must(t, r.CheckSubscription(named))
	equal(t, d.take(), "release")
	refused(t, r.CheckSubscription(source(t, `<then><hold/><nothing/></then>`)), core.CodeUnknownTag)
	equal(t, d.take(), "release")

	s, err := r.session.Subscribe(t.Context(), named)
	must(t, err)
	equal(t, d.take(), "")
	_, err = r.session.Subscribe(t.Context(), named)
	refused(t, err, core.CodeConflict)
	equal(t, d.take(), "release")
	s.Close()
	<-s.Done()
	equal(t, d.take(), "stop, release")

	plan := basics(holder)
	plan.Standing = []core.Source{named}
	must(t, plan.Check())
	equal(t, d.take(), "release")
	must(t, r.Apply(t.Context(), plan))
	equal(t, d.take(), "")
	must(t, r.Apply(t.Context(), plan))
	equal(t, d.take(), "release")
	must(t, r.Close(t.Context()))
	equal(t, d.take(), "stop, release")
}

func TestAFaultInsideARewritePointsAtTheSubscribersTag(t *testing.T) {
	hidden := core.Position{File: "service.xml", Line: 7, Column: 9}
	wrap := core.Operator{Tag: "wrap", Children: core.ExactlyOne, Rewrite: func(a *core.Args) (*core.Element, error) {
		return core.NewElement("then").Add(&core.Element{Name: "missing", Position: hidden}, a.Rest()[0]), nil
	}}
	err := start(t, basics(wrap)).CheckSubscription(source(t, "\n<wrap><alll/></wrap>"))
	refused(t, err, core.CodeUnknownTag, "sub.xml:2:1: in <wrap> (service.xml:7:9): unknown tag <missing>", "\nsub.xml:2:7: unknown tag <alll>")
}

func TestAUseIsCheckedAgainstTheWholeLanguage(t *testing.T) {
	using := func(tag string) core.Plan {
		check := func(owner func(*core.Element, []string) (core.Component, error)) error {
			_, err := owner(core.NewElement(tag), nil)
			return err
		}
		return core.Plan{Uses: []core.Use{{Component: each("user", nil), Check: check}}}.With(scanner, then)
	}
	must(t, using("then").Check())
	refused(t, using("thenn").Check(), core.CodeUnknownTag, `did you mean "then"`)
}

func TestAPackIsExpandedOnlyWhenItsNeedsAreMet(t *testing.T) {
	suffix := func(text string) core.InputFilter {
		return inputFilter(text, func(_ *core.Tx, e *core.Event) (*core.Event, error) {
			return &core.Event{ID: e.ID + text}, nil
		})
	}
	expansions := 0
	pack := core.Pack{Name: "kit", Rules: core.Rules{Needs: []string{"permit"}}, Expand: func(*core.Args) ([]core.Use, error) {
		expansions++
		return core.Select(suffix("b")).Uses, nil
	}}
	permit := service("permit", errors.ErrUnsupported)
	permit.Rules.Fixed = true
	permitted := basics(suffix("a"), pack, suffix("c"), permit)

	refused(t, basics(pack).Check(), core.CodeMissingNeed, `needs "permit"`)
	refused(t, start(t, basics()).Apply(t.Context(), permitted), core.CodeConflict, "without a restart")
	equal(t, expansions, 0)

	r := start(t, permitted)
	s := r.subscribe(`<all/>`)
	r.publish("A")
	expect(t, s, "Aabc")
}

func TestAStandingSubscriptionStartsAtThePresentTime(t *testing.T) {
	var started []time.Time
	clocked := core.Operator{Tag: "clocked", New: func(b *core.Build) (core.Node, error) {
		b.OnStart(func() { started = append(started, b.Now().Time()) })
		b.Select()
		return nil, nil
	}}
	plan := func(name string) core.Plan {
		p := basics(clocked)
		p.Standing = []core.Source{source(t, `<subscribe name="`+name+`"><clocked/></subscribe>`)}
		return p
	}
	r := start(t, plan("first"))
	r.clock.Advance(time.Hour)
	must(t, r.Apply(t.Context(), plan("second")))
	equal(t, len(started), 2)
	equal(t, started[0].Sub(epoch), 0)
	equal(t, started[1].Sub(epoch), time.Hour)
}
