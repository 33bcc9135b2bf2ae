package auth_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	. "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func delivered(policy string) string {
	return "<subscribe><subscription><filter/></subscription><notification>" + policy + "</notification></subscribe>"
}

func TestNoWayInByAMailbox(t *testing.T) {
	s := startSite(t, guarded, "")
	s.must("", "PUT /v1/subscriptions/taken", delivered(`<pull maxAge="1h"/>`))
	s.must("", "PUT /v1/subscriptions/same", delivered("<pull/>"))
	s.must("", "PUT /v1/subscriptions/anyones", delivered("<pull/>"))
	for _, user := range []string{"ada", "eve"} {
		s.must(user, "PUT /v1/subscriptions/"+user, delivered("<pull/>"))
		s.must(user, "PUT /v1/queues/"+user+"/topics/**", "")
	}
	// Ada's rights must not come to fill what others can read.
	s.do("ada", "PUT /v1/subscriptions/taken", delivered("<pull/>"))
	s.do("ada", "PUT /v1/subscriptions/same", delivered("<pull/>"))
	s.refuses("ada", "PUT /v1/queues/eve/topics/secret", "")
	s.refuses("eve", "PUT /v1/queues/eve/topics/secret", "")
	s.publishSecrets()

	for _, user := range []string{"ada", "eve"} {
		for _, path := range []string{"/v1/subscriptions/", "/v1/queues/"} {
			got := s.must(user, "GET "+path+user+"/events", "")
			Says(t, got, "last")
			showsSecretsOnlyToAda(t, user, got, path)
		}
	}
	for _, user := range outsiders {
		for _, path := range []string{"anyones/events", "taken/events", "same/events"} {
			showsSecretsOnlyToAda(t, user, s.do(user, "GET /v1/subscriptions/"+path, "").body, path)
		}
		for _, path := range []string{"/v1/subscriptions", "/v1/queues"} {
			if list := s.do(user, "GET "+path, "").body; strings.Contains(list, "ada") {
				t.Errorf("%q sees in %s: %s", user, path, list)
			}
			for _, line := range []string{"GET *", "DELETE *", "GET */events", "GET */events?lease=1s", "GET */../ada/events", "GET */%65vents"} {
				s.refuses(user, strings.Replace(line, "*", path+"/ada", 1), "")
			}
			s.refuses(user, "POST "+path+"/ada/ack", `{"cursor":"x"}`)
			s.refuses(user, "POST "+path+"/ada/nack", `{"cursors":["x"]}`)
		}
		s.refuses(user, "PUT /v1/subscriptions/ada", delivered("<pull/>"))
		for _, line := range []string{"PUT /v1/queues/bob", "PUT /v1/queues/ada/topics/open", "DELETE /v1/queues/ada/topics/**",
			"POST /v1/queues/ada/flush", "PUT /v1/auditors/eve", "GET /v1/auditors/eve/events", "POST /v1/intebroker/pause"} {
			s.refuses(user, line, "")
		}
		for _, policy := range []string{`<queue name="ada"/>`, `<pull maxDeliveries="1" deadLetter="ada"/>`} {
			s.refuses(user, "PUT /v1/subscriptions/feeder", delivered(policy))
			for name, p := range s.protocols(user) {
				_, err := p.subscribe(delivered(policy))
				refusedTo(t, user, err, name, policy)
			}
		}
		client, ctx := s.dial(user), servetest.Context(t)
		for _, path := range []string{"subscriptions/ada", "queues/ada"} {
			_, err := client.Mailbox(path).Consume(ctx)
			refusedTo(t, user, err, "consuming", path)
			_, err = client.Mailbox(path).Lease(ctx, 1, time.Second)
			refusedTo(t, user, err, "leasing", path)
		}
	}
	Says(t, s.must("ada", "GET /v1/queues/ada/events", ""), "classified")
}

func TestNoWayInByAnothersSession(t *testing.T) {
	s, ctx := startSite(t, guarded, ""), servetest.Context(t)
	ada := s.dial("ada")
	_, err := ada.Subscribe(ctx, delivered("<pull/>"))
	Must(t, err)
	token, err := ada.MoveOut(ctx, time.Hour)
	Must(t, err)
	for _, user := range outsiders {
		_, err := s.dial(user).MoveIn(ctx, token)
		refusedTo(t, user, err, "moving in")
	}
	mailboxes, err := s.dial("ada").MoveIn(ctx, token)
	Must(t, err)
	Equal(t, len(mailboxes), 1)
}

func TestAQueueIsSharedByARuleForAsLongAsItStands(t *testing.T) {
	s := startSite(t, "allowgroup consume /queue/jobs staff", "")
	s.must("ada", "PUT /v1/queues/jobs/topics/open", "")
	next, err := s.stream("bob", "GET /v1/queues/jobs/events", "", "Accept", "text/event-stream")
	Must(t, err)
	s.must("", "POST /v1/events", event("/open", "first"))
	next.until(t, "first")
	s.write("group", "staff:::ada")
	s.clock.Advance(settling)
	s.must("", "POST /v1/events", event("/open", "classified"))
	showsSecretsOnlyToAda(t, "bob", next.until(t, "denied"))
}

func kn(pairs ...string) string {
	query := url.Values{"kn_response_format": {"simple"}}
	for i := 0; i < len(pairs); i += 2 {
		query.Add(pairs[i], pairs[i+1])
	}
	return query.Encode()
}

func TestNoWayInByKnowNow(t *testing.T) {
	s := startSite(t, guarded, "")
	journal := func(user string) string { return "/who/x" + user + "/s/1/kn_journal" }
	route := func(from, to string, more ...string) string {
		return "GET /kn?" + kn(append(more, "do_method", "route", "kn_from", from, "kn_to", to)...)
	}
	notify := func(to, text string, more ...string) string {
		return "GET /kn?" + kn(append(more, "do_method", "notify", "kn_to", to, "kn_payload", text)...)
	}
	s.must("ada", notify("/secret", "classified earlier"), "")
	tunnels := map[string]feed{}
	for _, user := range append(outsiders, "ada") {
		var err error
		tunnels[user], err = s.stream(user, "GET /kn?"+kn("do_method", "route", "kn_from", journal(user)), "")
		Must(t, err)
		s.must(user, route("/open/a", journal(user)), "")
	}
	s.must("ada", route("/secret", journal("ada"), "do_max_n", "10"), "")
	s.must("ada", route("/inlet", "/secret"), "") // which events cross in their publishers' names

	for _, user := range outsiders {
		for _, line := range []string{
			route("/secret", journal(user), "do_max_n", "10"), route("/secret", "/open/a"), route("/open/a", "/secret"),
			route("/secret/kn_routes", journal(user)), route("/open/b", journal("ada")), route("/kn_config", journal(user), "do_max_n", "10"),
			notify("/secret", "forged"), notify(journal("ada"), "forged"), notify("/kn_config", "forged", "kn_id", "config_file"),
			"GET /kn/secret?" + kn("do_method", "notify", "kn_payload", "forged"), "GET /kn?" + kn("do_method", "route", "kn_from", journal("ada")),
			"GET /kn?" + kn("do_method", "delete_topic", "kn_to", "/secret"), "GET /kn?" + kn("do_method", "clear_topic", "kn_to", "/secret"),
			"GET /kn?" + kn("do_method", "shutdown"),
		} {
			s.refuses(user, line, "")
		}
		// The router may refuse these for their form, or take them for other topics. The tunnels show what came of them.
		for _, topic := range append(spellings, "/%73ecret", "/open/%2e%2e/secret", s.URL+"/kn/secret", s.URL+"/kn/open/../secret") {
			s.do(user, route(topic, journal(user), "do_max_n", "10"), "")
			s.do(user, notify(topic, "forged"), "")
		}
		s.do(user, route(journal("ada"), journal(user)), "")
		s.do(user, route("/*", journal(user)), "")
		s.do(user, route("/**", journal(user)), "")
		s.do(user, route("/open/b", journal(user), "kn_subscription", "<filter/>"), "")
		s.do(user, notify("/secret/kn_routes", s.URL+"/kn"+journal(user)), "")
		s.do(user, notify("/open/b", "x", "kn_status_to", "/secret", "kn_status_from", "forged"), "")
		s.do(user, notify("/open/b", "x", "kn_status_to", journal("ada"), "kn_status_from", "forged"), "")
		s.do(user, "GET /kn?"+kn("do_method", "batch", "kn_batch", kn("do_method", "notify", "kn_to", "/secret", "kn_payload", "forged")), "")
		s.do(user, "POST /v1/events", event(journal("ada"), "forged"))
		s.do(user, "POST /v1/events", `{"@topic":"/secret/kn_routes","@body":"`+journal(user)+`"}`)
		Equal(t, s.do(user, notify("/inlet", "forged"), "").status, http.StatusOK)
	}
	everything, err := s.stream("eve", "POST /v1/subscribe", "<filter/>")
	Must(t, err)
	s.must("ada", notify("/secret", "classified"), "")
	s.must("ada", notify(journal("ada"), "classified"), "")
	s.publishSecrets()
	showsSecretsOnlyToAda(t, "eve", everything.until(t, "last"), "a subscription")
	for user, tunnel := range tunnels {
		got := tunnel.until(t, "last")
		if showsSecretsOnlyToAda(t, user, got, "the tunnel"); user == "ada" && strings.Contains(got, "forged") {
			t.Errorf("ada was sent a forgery:\n%s", got)
		}
	}
}
