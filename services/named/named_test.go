package named_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/inbox"
	"github.com/espalier-pubsub/espalier/services/named"
)

const (
	at       = "/v1/subscriptions/a"
	withThen = dt.Pull + `<subscription><plugin use="then"/></subscription>`
)

func is(k string) string { return `<filter><EQ name="k" value="` + k + `"/></filter>` }

var (
	all    = dt.Pulled(`<filter/>`, "")
	xThenY = dt.Pulled(`<then>`+is("x")+is("y")+`</then>`, "")
)

func registry(s *dt.Site) *named.Registry { return core.FindAll[*named.Registry](s.Broker())[0] }

func TestTheSamePutChangesNothingAndAnotherKeepsTheMailbox(t *testing.T) {
	s := dt.Start(t, withThen, correlation.Then)
	s.Put("a", xThenY)
	s.Emit("x y x")
	commits := s.Store.Commits.Load()
	s.Put("a", "<message>\n"+xThenY+"<!-- again --></message>")
	ct.Equal(t, s.Store.Commits.Load(), commits)
	s.Do("PUT", at, dt.Pulled(`<filtre/>`, ""), 400, "unknown-tag", `"column":12`)
	s.Emit("y x")

	s.Put("a", all)
	s.Emit("y")
	ct.Equal(t, s.Store.Keys("state/"), 0)
	s.Restart(withThen)
	s.Emit("z")
	ct.Equal(t, s.Drain("a").String(), "x+y x+y y z")
}

func TestEachEventReachesOneOfTheSubscriptionsThatReplaceEachOther(t *testing.T) {
	s := dt.Start(t, dt.Pull)
	s.Put("a", all)
	var publisher sync.WaitGroup
	var want []string
	for n := range 900 {
		want = append(want, strconv.Itoa(n))
	}
	publisher.Go(func() {
		for _, id := range want {
			s.Emit(id)
		}
	})
	for n := range 100 {
		ct.Must(t, registry(s).Put(t.Context(), s.Session, "a", []byte(dt.Pulled(`<filter/>`, fmt.Sprintf(`maxCount="%d"`, 1000+n))), 0))
	}
	publisher.Wait()
	ct.Equal(t, s.Drain("a").String(), strings.Join(want, " "))
}

func TestDeleteLeavesNothing(t *testing.T) {
	s := dt.Start(t, withThen, correlation.Then)
	s.Put("a", xThenY)
	s.Emit("x y x")
	old := s.Fetch("subscriptions/a/events")[0].Cursor
	s.Do("DELETE", at, "", 200)
	ct.Equal(t, s.Store.Keys("state/")+s.Store.Keys("subscriptions/"), 0)
	s.Restart(withThen)
	for _, method := range []string{"GET", "DELETE"} {
		s.Do(method, at, "", 404, "not-found")
	}
	s.Put("a", xThenY)
	s.Emit("y")
	s.Do("POST", at+"/ack", `{"cursor":"`+old+`"}`, 400)
	ct.Equal(t, s.Drain("a").String(), "")
}

func TestOneThatPushesWaitsInMemoryAndDoesNotOutlastARestart(t *testing.T) {
	s := dt.Start(t, dt.Pull)
	s.Do("PUT", at, `<filter/>`, 200, `"durable":false`)
	s.Emit("1 2")
	ct.Equal(t, s.Store.Commits.Load(), 0)
	s.Do("PUT", at, all, 409, "acknowledge them or delete it first")
	ct.Equal(t, s.Drain("a").String(), "1 2")
	s.Do("PUT", at, all, 200, `"durable":true`)
	s.Emit("3")
	ct.Equal(t, s.Drain("a").String(), "3")
	s.Put("a", `<filter/>`)
	s.Restart(dt.Pull)
	s.Do("GET", "/v1/subscriptions", "", 200, `{"subscriptions":[]}`)
}

func TestBadRequestsAreRefused(t *testing.T) {
	s := dt.Start(t, dt.Pull)
	for _, name := range []string{"a%2Fb", "a%00", "a%0Ab", "%FF", "%2E%2E", strings.Repeat("n", 256)} {
		s.Do("PUT", "/v1/subscriptions/"+name, all, 400, "printable text")
	}
	s.Do("PUT", at+"?expires=0", all, 400, "above zero")
	s.Do("PUT", at+"?expire=1m", all, 400, "expires")
	s.Do("PUT", at, ``, 400, "syntax")
	s.Do("PUT", at, `<subscribe name="b"><filter/></subscribe>`, 400, `names the subscription \"b\"`)
	s.Do("PUT", at, dt.Pulled(`<filter/>`, `maxDeliveries="3"`), 400, "together")
	s.Do("PUT", at, dt.Pulled(`<filter/>`, `maxDeliveries="3" deadLetter="a/b"`), 400, "no slash")
	s.Do("POST", "/v1/subscribe", strings.Replace(all, "<subscribe>", `<subscribe name="a">`, 1), 400, "PUT /v1/subscriptions/NAME")
	s.Subscribe(`<subscribe name="taken"><filter/></subscribe>`)
	s.Do("PUT", "/v1/subscriptions/taken", all, 409)
	s.Do("POST", "/v1/messages", `<named command="put" name="a"/>`, 400, "one subscription")
	s.Do("POST", "/v1/messages", "<named command='put' name='a'>\n<filtre/></named>", 400, `"line":2`)
	s.Do("GET", "/v1/subscriptions", "", 200, `{"subscriptions":[]}`)

	s.Do("POST", "/v1/messages", `<named command="put" name="é &quot;?">`+all+`</named>`, 200, `state="active" durable="true"`)
	s.Emit("1")
	ct.Equal(t, s.Drain("%C3%A9%20%22%3F").String(), "1")
}

func TestOneThatNobodyReadsExpires(t *testing.T) {
	s := dt.Start(t, dt.Pull)
	s.Do("PUT", at+"?expires=10m", all, 200)
	s.Restart(dt.Pull)
	exists := func() bool { _, err := registry(s).Describe(s.Session, "a"); return err == nil }
	outlives := func(d time.Duration) {
		t.Helper()
		s.Clock.Advance(d)
		servetest.Await(t, "the alarm to be set again", func() bool { return !exists() || s.Clock.Alarms() > 0 })
		ct.Equal(t, exists(), true)
	}
	outlives(9 * time.Minute)
	s.Drain("a")
	outlives(9 * time.Minute)
	reading, err := inbox.Read(t.Context(), s.Session, "subscriptions/a", core.Cursor{})
	ct.Must(t, err)
	outlives(time.Hour)
	reading.Close()
	servetest.Await(t, "the expiry", func() bool { s.Clock.Advance(time.Minute); return !exists() })
	servetest.Await(t, "its log line", func() bool { return strings.Contains(s.Log.String(), "has expired") })
	ct.Equal(t, s.Store.Keys("subscriptions/"), 0)
}

func TestAStandingSubscriptionIsReadByNameAndLeavesItsMailboxBehind(t *testing.T) {
	standing := withThen + strings.Replace(xThenY, "<subscribe>", `<subscribe name="a">`, 1)
	s := dt.Start(t, standing, correlation.Then)
	s.Emit("x")
	s.Restart(standing)
	s.Emit("y")
	s.Do("GET", at, "", 200, `"standing":true`, `"waiting":1`)
	s.Do("PUT", at, all, 409, "stands in the configuration")
	s.Do("DELETE", at, "", 409)
	ct.Must(t, s.Change(withThen))
	s.Do("GET", at, "", 200, `"state":"ended"`)
	ct.Equal(t, s.Drain("a").String(), "x+y")
	s.Do("DELETE", at, "", 200)
}

func TestAFailedCommitLeavesTheSubscriptionsAsTheyWere(t *testing.T) {
	s := dt.Start(t, withThen, correlation.Then)
	s.Put("a", xThenY)
	s.Emit("x")
	s.Store.Failing.Store(true)
	s.Do("PUT", "/v1/subscriptions/b", all, 500, "the disk has failed")
	s.Do("DELETE", at, "", 500)
	s.Do("PUT", at+"?expires=1m", xThenY, 500)
	s.Do("PUT", at, all, 500)
	s.Store.Failing.Store(false)
	s.Do("GET", "/v1/subscriptions/b", "", 404)
	s.Emit("y")
	servetest.Await(t, "the notice of the moment between the two", func() bool {
		s.Clock.Advance(time.Second)
		return len(s.Fetch("subscriptions/a/events")) == 2
	})
	ct.Says(t, s.Drain("a").String(), "x+y", "gap(-1)")
	s.Put("b", all)
}

// owners lets a principal use only what is its own, and the queue of its name.
type owners struct{}

func (owners) Authorize(who core.Principal, what core.Access) error {
	if queue, isQueue := strings.CutPrefix(what.Name, "queue/"); isQueue {
		what.Owner = queue
	}
	if what.Action == core.ActionConsume && what.Owner != "" && what.Owner != who.Name ||
		what.Action == core.ActionRead && what.Event.Has("for") && what.Event.Get("for").String() != who.Name {
		return errors.New("it is another's")
	}
	return nil
}

func TestASubscriptionStaysItsOwnersAcrossARestart(t *testing.T) {
	const guarded = dt.Pull + `<services><service use="owners"/></services>`
	s := dt.Start(t, guarded, core.Service{Name: "owners", New: func(*core.Setup) (any, error) { return owners{}, nil }})
	ctx := t.Context()
	ct.Must(t, registry(s).Put(ctx, s.As("one").Session, "a", []byte(all), 0))
	s.Restart(guarded)
	s.Publish(`{"@id":"1","for":"one"} {"@id":"2","for":"two"}`)
	r, one, two := registry(s), s.As("one").Session, s.As("two").Session
	passing := s.As("one").Subscribe(all)

	_, describeErr := r.Describe(two, "a")
	_, readErr := inbox.Read(ctx, two, "subscriptions/a", core.Cursor{})
	_, passingErr := inbox.Read(ctx, two, "subscriptions/"+passing.ID(), core.Cursor{})
	for _, err := range []error{
		describeErr, readErr, passingErr, r.Put(ctx, two, "a", []byte(all), 0), r.Delete(ctx, two, "a"),
		r.Put(ctx, two, "b", []byte(dt.Pulled(`<filter/>`, `maxDeliveries="1" deadLetter="one"`)), 0),
	} {
		ct.Refused(t, err, core.CodeDenied, "another's")
	}
	ct.Equal(t, fmt.Sprint(len(r.List(one)), len(r.List(two))), "1 0")
	leased, err := inbox.Do(ctx, one, inbox.Request{Op: inbox.Lease, Path: "subscriptions/a", Most: 9, Duration: time.Minute})
	ct.Must(t, err)
	ct.Equal(t, dt.Show(leased...), "1")
}

func TestASessionsMailboxGoesWithItOrAtTheNextStart(t *testing.T) {
	s := dt.Start(t, dt.Pull)
	first, second := s.Subscribe(all), s.Subscribe(all)
	s.Emit("1")
	ct.Equal(t, s.Drain(first.ID()).String(), "1")
	first.Close()
	servetest.Await(t, "the mailbox to go", func() bool { return s.Metric("mailboxes") == 1 })
	s.Store.Failing.Store(true)
	ct.Must(t, s.Broker().Close(context.Background()))
	s.Store.Failing.Store(false)
	s.Restart(dt.Pull)
	s.Do("GET", "/v1/subscriptions/"+second.ID()+"/events", "", 404)
	ct.Equal(t, s.Metric("mailboxes"), 0)
}

func TestThePanelListsAndDeletes(t *testing.T) {
	s := dt.Start(t, dt.Pull)
	s.Put("a", all)
	s.Emit("1 2")
	p, request := registry(s).Panels()[0], &panel.Request{Context: t.Context(), Session: s.Session}
	sections, err := p.View(request)
	ct.Must(t, err)
	table := sections[0].(panel.Table)
	ct.Equal(t, len(table.Rows[0]), len(table.Columns))
	ct.Equal(t, fmt.Sprint(table.Rows[0][:5]), "[a {active good} true false 2]")
	form, err := parser.Document("", []byte(`<delete name="a"/>`), core.Limits{})
	ct.Must(t, err)
	args, err := p.Actions[0].Params.Bind(form, core.Arity{})
	ct.Must(t, err)
	_, err = p.Actions[0].Do(request, args)
	ct.Must(t, err)
	s.Do("GET", at, "", 404)
}
