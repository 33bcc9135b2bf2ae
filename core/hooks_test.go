package core_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/parser"
)

// secrets lets only root touch events whose ids end in "!", and lets nobody do nothing.
type secrets struct{}

func (secrets) Authorize(who core.Principal, what core.Access) error {
	if who.Name == "nobody" || who.Name != "root" && what.Event != nil && strings.HasSuffix(what.Event.ID, "!") {
		return errors.New("it is secret")
	}
	return nil
}

var echo = core.Protocol{
	Tag: "echo", Params: core.Params{core.String("text").Required()},
	Handle: func(r *core.Request) (*core.Element, error) {
		calls := r.Session.Value("calls", func() any { return new(int) }).(*int)
		*calls++
		return core.NewElement("heard", "text", strings.Repeat(r.String("text"), *calls)), nil
	},
}

func (r *rig) send(xml string) (string, error) {
	message, err := parser.Message("message.xml", []byte(xml), core.Limits{})
	must(r.t, err)
	answer, err := r.session.Send(r.t.Context(), message)
	if err != nil {
		return "", err
	}
	return string(parser.AppendElement(nil, answer)), nil
}

func TestProtocolMessages(t *testing.T) {
	r := start(t, basics(echo))
	_, err := r.send(`<message><protocol><echo text="x"/><ehco/></protocol></message>`)
	refused(t, err, core.CodeUnknownTag, "message.xml:1:36", `did you mean "echo"`)
	answer, err := r.send(`<message><protocol><echo text="a"/><ECHO><text>b</text></ECHO></protocol></message>`)
	must(t, err)
	equal(t, answer, `<protocol><heard text="a"/><heard text="bb"/></protocol>`)
}

func TestTheAnswersToOneMessageAreBounded(t *testing.T) {
	plan := basics(echo)
	plan.Limits.Request = 100
	_, err := start(t, plan).send("<protocol>" + strings.Repeat("\n<echo text='0123456789'/>", 9) + "</protocol>")
	refused(t, err, core.CodeTooLarge, "message.xml:5:1", "only the tags before this one were handled")
}

func TestADenyingAuthorizer(t *testing.T) {
	r := start(t, basics(service("auth", secrets{}), echo))
	root, guest, nobody := r.as("root"), r.as("guest"), r.as("nobody")
	const pairs = `<then><is>A</is><is>B</is></then>`
	ofRoot, ofGuest := root.subscribe(pairs), guest.subscribe(pairs)

	refused(t, guest.try("A0", "A1!"), core.CodeDenied, "event 2", "it is secret")
	root.publish("A1!", "A2", "B1")
	expect(t, ofRoot, "A1!+B1 A2+B1")
	expect(t, ofGuest, "A2+B1")

	_, err := nobody.session.Subscribe(t.Context(), source(t, pairs))
	refused(t, err, core.CodeDenied)
	_, err = nobody.send(`<protocol><echo text="a"/></protocol>`)
	refused(t, err, core.CodeDenied)
}

func TestARestrictedClientAdministersOnlyWithAnAuthorizer(t *testing.T) {
	administer := func(r *rig, restricted bool) error {
		return r.Session(core.Client{Restricted: restricted}).Authorize(core.Access{Action: core.ActionAdminister})
	}
	open := start(t, basics())
	must(t, administer(open, false))
	refused(t, administer(open, true), core.CodeDenied)
	must(t, administer(start(t, basics(service("auth", secrets{}))), true))
}

func inject(b *core.Build, m core.Match, id string) {
	derived := m.Last().Derive()
	derived.ID = id
	if err := b.Tx().Inject(m.Last(), derived); err != nil {
		b.Fail(err)
	}
}

func TestAnInjectedEventFollowsItsCauseInTheSameCommit(t *testing.T) {
	var commits []string
	ledger := &coretest.Ledger{BeforeCommit: func(writes []core.Write) error {
		var keys []string
		for _, w := range writes {
			keys = append(keys, string(w.Key))
		}
		commits = append(commits, strings.Join(keys, " "))
		return nil
	}}
	journal := inputFilter("journal", func(tx *core.Tx, e *core.Event) (*core.Event, error) {
		tx.Put([]byte(e.ID), nil)
		return e, nil
	})
	relay := each("relay", func(b *core.Build, m core.Match) { inject(b, m, "R"+m.Last().ID) })
	r := start(t, basics(relay, journal, ledger.Service(), service("auth", secrets{}))).as("ada")
	r.subscribe(`<relay><is>A</is></relay>`)
	s := r.subscribe(`<all/>`)
	r.publish("A1", "B1")
	equal(t, strings.Join(commits, "|"), "A1 RA1 B1")
	taken, _ := s.Take(make([]core.Notification, 0, 3))
	equal(t, show(taken[0])+" "+show(taken[1])+" "+show(taken[2]), "A1 RA1 B1")
	equal(t, taken[1].Events[0].Origin().Hops, 1)
	equal(t, taken[1].Events[0].Origin().Principal.Name, "ada")
}

func TestAnInjectedEventGainsNoRights(t *testing.T) {
	relay := each("relay", func(b *core.Build, m core.Match) { inject(b, m, "R!") })
	r := start(t, basics(relay, service("auth", secrets{})))
	r.as("root").subscribe(`<relay><is>A</is></relay>`)
	s := r.as("root").subscribe(`<all/>`)
	r.as("guest").publish("A1")
	expect(t, s, "A1")
	equal(t, r.metric("events_refused_total"), 1)
}

func TestALoopOfInjectionsEnds(t *testing.T) {
	plan := basics(each("relay", func(b *core.Build, m core.Match) { inject(b, m, m.Last().ID+"'") }))
	plan.Limits.Hops = 3
	r := start(t, plan)
	s, looping := r.subscribe(`<all/>`), r.subscribe(`<relay><all/></relay>`)
	r.publish("A")
	expect(t, s, "A A' A'' A'''")
	_, err := looping.Next(t.Context())
	refused(t, err, core.CodeTooLarge, "<limits hops>")
}

type office struct{ observed, posted []string }

func (o *office) Observe(_ *core.Tx, e *core.Event)    { o.observed = append(o.observed, e.ID) }
func (o *office) Post(_ *core.Tx, n core.Notification) { o.posted = append(o.posted, n.Events[0].ID) }

func TestAnEventWithARecipientGoesToNoSubscription(t *testing.T) {
	o := new(office)
	r := start(t, basics(service("office", o)))
	s := r.subscribe(`<all/>`)
	_, err := r.session.Publish(t.Context(), &core.Event{ID: "A1"}, &core.Event{ID: "A2", Recipient: "q"})
	must(t, err)
	expect(t, s, "A1")
	equal(t, strings.Join(o.observed, " "), "A1 A2")
	equal(t, strings.Join(o.posted, " "), "A2")
}

func TestAServiceFeedsTheNodesThatWatchIt(t *testing.T) {
	type bell struct{ ring func() }
	watch := core.Operator{Tag: "watch", New: func(b *core.Build) (core.Node, error) {
		shared, _ := core.Find[*bell](b)
		b.OnStart(func() { shared.ring = func() { b.Emit(core.MatchOf(b.Derive())) } })
		b.OnStop(func() { shared.ring = nil })
		return nil, nil
	}}
	shared := new(bell)
	r := start(t, basics(watch, service("bell", shared)))
	must(t, r.CheckSubscription(source(t, `<watch/>`)))
	equal(t, shared.ring == nil, true)
	s := r.subscribe(`<then><is>A</is><watch/></then>`)
	r.publish("A1")
	must(t, r.Update(t.Context(), func(tx *core.Tx) error { tx.Step(shared.ring); return nil }))
	expect(t, s, "A1+"+r.Node()+"-1")
	s.Close()
	equal(t, shared.ring == nil, true)
}

func TestEffectsRunAfterCommitAndNeverInAReplay(t *testing.T) {
	ran := make(chan string, 4)
	mail := each("mail", func(b *core.Build, m core.Match) {
		if m.Last().ID == "A1" {
			b.Tx().Prepare(func() error { return errors.New("disk on fire") })
		}
		b.Effect("the mail", func(context.Context) error {
			ran <- m.Last().ID
			return errors.New("no route")
		})
	})
	replay, err := core.NewReplay(basics(mail))
	must(t, err)
	_, err = replay.Subscribe(source(t, `<mail><all/></mail>`), func(core.Notification) {})
	must(t, err)
	_, err = replay.Publish(&core.Event{ID: "A0"})
	must(t, err)

	r := start(t, basics(mail))
	s := r.subscribe(`<mail><all/></mail>`)
	refused(t, r.try("A1"), core.CodeCommitFailed)
	r.publish("A2")
	equal(t, <-ran, "A2")
	n, _ := s.Next(t.Context())
	equal(t, n.Reason, "the mail failed: no route")
}

func TestAFilterActsAfterItsEventAndOnlyIfThePublishGoesThrough(t *testing.T) {
	o := new(office)
	later := inputFilter("later", func(tx *core.Tx, e *core.Event) (*core.Event, error) {
		tx.Then(func(*core.Tx) { o.observed = append(o.observed, "after "+e.ID) })
		return e, nil
	})
	r := start(t, basics(later, mark, service("office", o)))
	refused(t, r.try("A0", "X"), core.CodeRejected)
	r.publish("A1", "A2")
	equal(t, strings.Join(o.observed, ", "), "A1', after A1, A2', after A2")
}
