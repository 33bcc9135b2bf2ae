package cluster_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/brokertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func TestNoWayInThroughAFollower(t *testing.T) {
	tokens := fmt.Sprintf("ada:%x\neve:%x\n", sha256.Sum256([]byte("ada")), sha256.Sum256([]byte("eve")))
	guard := fmt.Sprintf(`<services><service use="auth" tokens=%q perms=%q/></services>`,
		write(t, "tokens", tokens), write(t, "perms", "allowuser inherit route /kn/secret ada\nallowuser inherit notify /kn/secret ada\n"))
	nats, ctx := brokertest.JetStream(t, nil), servetest.Context(t)
	join(t, nats, "", guard).says("leading the cluster")
	// The leader's permissions bind, even where a follower's own file has none.
	for _, follower := range []*node{join(t, nats, "", guard), join(t, nats, "", "")} {
		ask := func(token, line, body string) reply {
			method, path, _ := strings.Cut(line, " ")
			if token != "" {
				path += map[bool]string{true: "&", false: "?"}[strings.Contains(path, "?")] + "access_token=" + token
			}
			return follower.ask(method, path, body)
		}
		ct.Equal(t, ask("ada", "PUT /v1/queues/ada/topics/secret", "").status, http.StatusOK)
		subscriptions := map[string]*espalier.Subscription{}
		for _, token := range []string{"ada", "eve", ""} {
			client, err := espalier.Dialer{Credentials: espalier.Credentials{Token: token}}.Dial(ctx, follower.address())
			ct.Must(t, err)
			t.Cleanup(func() { _ = client.Close() })
			subscriptions[token], err = client.Subscribe(ctx, "<filter/>")
			if ct.Must(t, err); token == "eve" {
				_, err = client.Publish(ctx, &core.Event{Topic: "/secret", ID: "forged"})
				ct.Refused(t, err, core.CodeDenied)
			}
		}
		for token, status := range map[string]int{"eve": http.StatusForbidden, "": http.StatusUnauthorized, "wrong": http.StatusUnauthorized} {
			for _, line := range []string{
				"POST /v1/events", "GET /v1/subscribe?topic=/secret", "GET /v1/queues/ada/events", "GET /v1/config", "GET /v1/backup",
				"GET /kn?do_method=notify&kn_to=/secret", "GET /kn?do_method=route&kn_from=/secret&kn_to=/open",
			} {
				body := map[bool]string{true: `{"@topic":"/open/../secret","@id":"forged"}`}[strings.HasPrefix(line, "POST")]
				if r := ask(token, line, body); r.status != status {
					t.Errorf("%q, %s: got %v, want %d", token, line, r, status)
				}
			}
		}
		ct.Equal(t, ask("ada", "POST /v1/events", `{"@topic":"/secret","@id":"classified"}{"@topic":"/open","@id":"open"}`).status, http.StatusOK)
		for token, subscription := range subscriptions {
			first, err := subscription.Next(ctx)
			ct.Must(t, err)
			ct.Equal(t, first.Events[0].ID, map[bool]string{true: "classified", false: "open"}[token == "ada"])
		}
		ct.Says(t, ask("ada", "GET /v1/queues/ada/events", "").body, "classified")
	}
}
