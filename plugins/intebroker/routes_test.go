package intebroker_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

func TestAQueueOverHTTP(t *testing.T) {
	s := serve(t, inMemory)
	s.answers(200, "GET /v1/queues", `{"queues":[]}`)
	s.answers(404, "GET /v1/queues/billing/events", `no queue \"billing\"`)
	s.answers(200, "PUT /v1/queues/billing/topics/eu/orders", `"count":1`)
	s.answers(200, "PUT /v1/queues/billing/topics/%2Feu/orders", `"count":0`)
	s.answers(200, "PUT /v1/queues/billing/topics//eu/orders", `"count":0`)
	s.publish("a:/eu/orders b:eu/orders")
	first, _ := s.ask(200, "GET /v1/queues/billing/events?max=1", "")
	s.ask(200, "POST /v1/queues/billing/ack", "{"+regexp.MustCompile(`"cursor":"[^"]+"`).FindString(first)+"}")
	s.answers(200, "GET /v1/queues", `"name":"billing","queued":1,`, `"sorted":2,"delivered":1,`, `"topics":1`)
	s.answers(200, "GET /v1/queues/billing", `"topics":[{"topic":"eu/orders","queue":"billing"}]`)
	s.answers(200, "GET /v1/intebroker", `"published":2`, `"queued":1`)
	equal(t, s.metric("queue_sorted_total")*100+s.metric("queue_delivered_total")*10+s.metric("queue_waiting"), 211)

	s.answers(400, "DELETE /v1/queues/billing/topics/", "topic")
	s.answers(400, "PUT /v1/queues/billing?maxCuont=1", `did you mean \"maxCount\"`)
	s.answers(400, "PUT /v1/queues/billing?maxAge=soon", "maxAge")
	s.answers(400, "PUT /v1/queues/a%00b/topics/x", "control characters")
	s.answers(200, "DELETE /v1/queues/billing/topics/eu/orders", `"count":1`)
	s.answers(200, "DELETE /v1/queues/billing/topics/eu/orders", `"count":0`)
	s.answers(200, "POST /v1/queues/billing/flush", `"count":1`)
	s.answers(200, "DELETE /v1/queues/billing")
	s.answers(404, "DELETE /v1/queues/billing")
}

func TestAMessageHoldsOneCommand(t *testing.T) {
	s := serve(t, inMemory)
	reply, _ := s.ask(200, "POST /v1/messages", `<intebroker><subscribe queue="q" topic="x"/></intebroker>`)
	says(t, reply, `<intebroker><done count="1"`)
	for _, inside := range []string{"", "<pause/><resume/>"} {
		reply, _ = s.ask(400, "POST /v1/messages", "<intebroker>"+inside+"</intebroker>")
		says(t, reply, "holds one command")
	}
	equal(t, s.status().Paused, false)
}

// A request that came through a proxy counts as one from another machine.
var remote = []string{"X-Forwarded-For", "192.0.2.1"}

func TestRemoteAdministrationIsForNoneListedOrAll(t *testing.T) {
	for allowed, status := range map[string]int{"": 403, "192.0.2.7 10.0.0.0/8": 403, "10.0.0.0/8 127.0.0.1": 200, "0.0.0.0/0 ::/0": 200} {
		body := inMemory
		if allowed != "" {
			body += `<allow admin="` + allowed + `"/>`
		}
		s := serve(t, body)
		s.ask(200, "PUT /v1/queues/q/topics/x", "", remote...)
		s.ask(200, "PUT /v1/queues/empty", "", remote...)
		s.ask(200, "DELETE /v1/queues/empty", "", remote...)
		must(t, s.Audit(s.ctx, "a"))
		s.publish("a:x b>full")
		consumer, err := s.client.Queue("q").Consume(s.ctx)
		must(t, err)
		list, _ := s.ask(200, "GET /v1/queues", "", remote...)
		equal(t, strings.Contains(list, `"address"`), status == 200)
		must(t, consumer.Close())
		for _, line := range []string{
			"GET /v1/intebroker", "GET /v1/intebroker/publishers", "POST /v1/intebroker/pause", "POST /v1/intebroker/resume",
			"POST /v1/queues/q/flush", "POST /v1/queues/q/unsubscribe", "POST /v1/queues/q/disconnect", "DELETE /v1/queues/full",
			"GET /v1/auditors", "PUT /v1/auditors/a", "GET /v1/auditors/a/events", "DELETE /v1/auditors/a",
		} {
			s.ask(status, line, "", remote...)
		}
		s.ask(status, "POST /v1/messages", "<intebroker><shutdown/></intebroker>", remote...)
	}
}

// house lets a user have the queue of their name, and only ann see the topic "secret", while she is trusted.
type house struct{ trustsAnn bool }

func (h house) Authorize(who core.Principal, what core.Access) error {
	secret := what.Topic == "secret" || what.Action == core.ActionRead && what.Event.Topic == "secret"
	if what.Action == core.ActionAdminister || what.Action == core.ActionConsume && what.Name != "queue/"+who.Name || secret && (who.Name != "ann" || !h.trustsAnn) {
		return errors.New("house rules")
	}
	return nil
}

func (h house) serve(t *testing.T, dir string) *site {
	return serve(t, onDisk(dir)+`<services><service use="house"/></services>`, core.Service{Name: "house", New: func(*core.Setup) (any, error) { return h, nil }})
}

// user sends protocol messages under a name.
type user struct{ *core.Session }

func (s *site) as(name string) (user, control.Broker) {
	u := user{s.Session(core.Client{Principal: core.Principal{Name: name}})}
	return u, control.New(u)
}

func (u user) Send(ctx context.Context, message string) (*core.Element, error) {
	protocol, err := parser.Protocol("", []byte(message), core.Limits{})
	if err != nil {
		return nil, err
	}
	return u.Session.Send(ctx, protocol)
}

func TestAQueueIsNoWayRoundThePermissions(t *testing.T) {
	dir := t.TempDir()
	s := house{true}.serve(t, dir)
	_, ann := s.as("ann")
	bobsSession, bob := s.as("bob")
	must(t, ann.Subscribe(s.ctx, "ann", "secret"))
	must(t, bob.Subscribe(s.ctx, "bob", "**"))
	for _, err := range []error{
		bob.Subscribe(s.ctx, "bob", "/secret"), bob.Subscribe(s.ctx, "ann", "spam"), bob.RemoveTopic(s.ctx, "ann", "secret"),
		bob.Remove(s.ctx, "ann"), bob.Audit(s.ctx, "bob"), bob.Declare(s.ctx, "bob", "maxDeliveries", "1", "deadLetter", "ann"),
	} {
		refused(t, err, core.CodeDenied, "house rules")
	}
	for _, policy := range []string{`name="ann"`, `name="bob" maxDeliveries="1" deadLetter="ann"`} {
		source, err := parser.Subscription("", []byte(`<subscribe><subscription><filter/></subscription><notification><queue `+policy+`/></notification></subscribe>`), core.Limits{})
		must(t, err)
		_, err = bobsSession.Subscribe(s.ctx, source)
		refused(t, err, core.CodeDenied, `"queue/ann"`)
	}
	s.answers(403, "GET /v1/queues/ann/events")
	topics, err := bob.Topics(s.ctx)
	must(t, err)
	equal(t, len(topics) == 1 && topics[0].Queue == "bob", true)
	s.stop()

	s = house{true}.serve(t, dir)
	s.publish("a:secret b:news")
	s.holds("ann", "a")
	s.holds("bob", "b")
	s.stop()

	s = house{false}.serve(t, dir)
	s.publish("c:secret")
	s.holds("ann", "a gap(-1)")
	_, ann = s.as("ann")
	topics, err = ann.Topics(s.ctx)
	must(t, err)
	says(t, topics[0].Fault, "house rules")
	must(t, ann.RemoveTopic(s.ctx, "ann", "secret"))
}
