package cluster_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/internal/brokertest"
	"github.com/espalier-pubsub/espalier/internal/certtest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/cluster/internal/jetstore"
)

func TestEventsCrossBetweenTheClientsOfAnyNodes(t *testing.T) {
	nats, ctx := brokertest.JetStream(t, nil), servetest.Context(t)
	leader, second, third := join(t, nats, "", ""), join(t, nats, "", ""), join(t, nats, "", "")
	client, err := espalier.Dial(ctx, second.address())
	ct.Must(t, err)
	defer client.Close()
	subscription, err := client.Subscribe(ctx, `<require>a</require>`)
	ct.Must(t, err)
	for _, n := range []*node{leader, second, third} {
		ct.Equal(t, n.ask("POST", "/v1/events", `{"@id":"`+n.address()+`","a":1}`).status, http.StatusOK)
		got, err := subscription.Next(ctx)
		ct.Must(t, err)
		ct.Equal(t, got.Events[0].ID, n.address())
	}
	ct.Says(t, third.ask("GET", "/console/api/panels/status", "").body, `"Cluster"`, leader.address())
	servetest.Await(t, "the subscriber's to be the one relayed connection", func() bool {
		return strings.Contains(leader.ask("GET", "/metrics", "").body, `cluster_relayed_connections{component="cluster",use="0"} 1`+"\n")
	})
}

func TestTheLeaderSeesARelayedClientsAddressAndCertificate(t *testing.T) {
	authority := certtest.Authority(t, "authority")
	own := authority.Issue(t, "node")
	listen := fmt.Sprintf(`<listen cert="%s" clientCA="%s"/>`, write(t, "node.pem", own.Cert+own.Key), write(t, "ca.pem", authority.Cert))
	nats := brokertest.JetStream(t, nil)
	join(t, nats, "", listen)
	follower := join(t, nats, "", listen)
	r, err := follower.try(authority.Client(authority.Issue(t, "sensor")), "GET", "/mirror", "")
	ct.Must(t, err)
	ct.Equal(t, r.body, r.from+" sensor")
	if r, err = follower.try(authority.Client(), "GET", "/mirror", ""); err == nil {
		t.Errorf("a client with no certificate got %v", r)
	}
}

func TestOnlyANodeMayNameAClientsAddress(t *testing.T) {
	leader := join(t, brokertest.JetStream(t, nil), "", "")
	conn, err := net.Dial("tcp", leader.address())
	ct.Must(t, err)
	defer conn.Close()
	const address = "127.0.0.9:9"
	_, err = fmt.Fprintf(conn, "\x00%s%c%sGET /mirror HTTP/1.0\r\n\r\n", make([]byte, 32), len(address), address)
	ct.Must(t, err)
	answer, _ := io.ReadAll(conn)
	ct.Equal(t, string(answer), "")
}

// With so long a lease the first leader neither beats nor looks at the log, so only its commit can tell it.
func TestADeposedLeaderAcknowledgesNothingThoughNothingMatches(t *testing.T) {
	nats := brokertest.JetStream(t, nil)
	former := join(t, nats, `lease="1h"`, "")
	former.says("leading the cluster")
	ct.Equal(t, former.ask("POST", "/v1/events", `{"a":1}`).status, http.StatusOK)
	successor := join(t, nats, `lease="200ms"`, "")
	successor.says("leading the cluster")
	if r, err := former.try(nil, "POST", "/v1/events", `{"a":2}`); err == nil {
		t.Errorf("it answered %v", r)
	}
	former.says("no longer leading")
	ct.Equal(t, former.ask("POST", "/v1/events", `{"a":3}`).status, http.StatusOK)
}

func TestALeaderThatStopsHandsOverWithoutWaitingForTheLease(t *testing.T) {
	nats := brokertest.JetStream(t, nil)
	leader, follower := join(t, nats, `lease="1h"`, ""), join(t, nats, `lease="1h"`, "")
	follower.ask("PUT", "/v1/queues/q/topics/t", "")
	follower.ask("POST", "/v1/events", `{"@topic":"t","@id":"kept"}`)
	ct.Says(t, follower.ask("GET", "/v1/backup", "").body, "espalier backup", "kept")
	leader.stop()
	leader.exits(0)
	ct.Says(t, follower.ask("GET", "/v1/queues/q/events?max=1", "").body, `"kept"`)
}

func TestClustersOfDifferentNamesShareNothing(t *testing.T) {
	nats := brokertest.JetStream(t, nil)
	east, west := join(t, nats, `name="east"`, ""), join(t, nats, `name="west"`, "")
	east.ask("PUT", "/v1/queues/q", "")
	ct.Equal(t, east.ask("GET", "/v1/queues/q", "").status, http.StatusOK)
	ct.Equal(t, west.ask("GET", "/v1/queues/q", "").status, http.StatusNotFound)
}

func TestAFullStoreRefusesPublishes(t *testing.T) {
	n := join(t, brokertest.JetStream(t, nil), "", `<services><service use="store" memory="64KiB"/></services>`)
	n.ask("PUT", "/v1/queues/q/topics/t", "")
	for range 100 {
		if r := n.ask("POST", "/v1/events", `{"@topic":"t","a":"`+strings.Repeat("x", 10_000)+`"}`); r.status != http.StatusOK {
			ct.Says(t, r.body, "the store is full", "memory")
			return
		}
	}
	t.Fatal("nothing was refused")
}

// A leader on loopback would let the clients of a public node administer.
func TestALoopbackNodeAndAPublicOneDoNotRelay(t *testing.T) {
	nats, ctx := brokertest.JetStream(t, nil), servetest.Context(t)
	replica, err := jetstore.Connect(ctx, jetstore.Options{URL: nats, Name: "default", Replicas: 1})
	ct.Must(t, err)
	defer replica.Close()
	public, _ := json.Marshal(map[string]any{"address": "127.0.0.1:0", "loopback": false})
	term, err := replica.Lead(ctx, public)
	ct.Must(t, err)
	defer term.Close()
	r := join(t, nats, "", "").ask("GET", "/healthz", "")
	ct.Equal(t, r.status, http.StatusServiceUnavailable)
	ct.Equal(t, json.Valid([]byte(r.body)), true)
	ct.Says(t, r.body, "listen on loopback and others do not")
}

func TestNATSWithTLSAndAPasswordThatIsNeverShown(t *testing.T) {
	authority := certtest.Authority(t, "authority")
	nats := brokertest.JetStream(t, func(o *server.Options) {
		o.Username, o.Password = "espalier", "hunter2"
		o.TLSConfig = &tls.Config{Certificates: []tls.Certificate{authority.Issue(t, "nats").Pair}}
	})
	ca := `ca="` + write(t, "ca.pem", authority.Cert) + `"`
	n := launch(t, document(ca+` url="`+strings.Replace(nats, "://", "://espalier:hunter2@", 1)+`"`, `<listen address="127.0.0.1:0"/>`))
	n.says("leading the cluster")
	shown := n.ask("GET", "/v1/config", "").body
	ct.Says(t, shown, `use="cluster"`)
	ct.Equal(t, n.ask("PUT", "/v1/config", shown).status, http.StatusOK)

	refused := launch(t, document(ca, ""), "--listen", "127.0.0.1:0", "--cluster", strings.Replace(nats, "://", "://espalier:hunter3@", 1)).exits(1)
	ct.Says(t, refused, "Authorization Violation")
	ct.Equal(t, strings.Contains(shown+refused+n.log.String(), "hunter"), false)
}

func TestWrongSettingsAreNamed(t *testing.T) {
	nats := brokertest.JetStream(t, nil)
	url, local := `url="`+nats+`" `, `<listen address="127.0.0.1:0"/>`
	for _, c := range [][3]string{
		{`url="` + nats + `,http://127.0.0.1"`, local, "URL number 2 is not like nats://"},
		{url + `name="a b"`, local, `the name "a b"`},
		{url + `lease="1ms"`, local, "at least 200ms"},
		{url + `advertise="0.0.0.0:8000"`, local, "not a host and a port that another node could connect to"},
		{url + `ca="missing.pem"`, local, "missing.pem"},
		{url + `credentials="missing.creds"`, local, "missing.creds"},
		{url, `<listen address=":8000"/>`, "advertise"},
		{url, local + `<listen address="127.0.0.2:0"/>`, "one <listen>, and this configuration has 2"},
		{url, local + `<services><service use="store" dir="data"/></services>`, "must have no dir"},
	} {
		t.Run(c[2], func(t *testing.T) {
			said := launch(t, document(c[0], c[1])).exits(1)
			ct.Says(t, said, c[2])
			ct.Equal(t, strings.Contains(said, "leading"), false)
			ct.Equal(t, strings.Contains(said, "has a leader"), false)
		})
	}
}

func TestTheAuthoritiesMayHaveAByteOrderMark(t *testing.T) {
	authority := certtest.Authority(t, "ca")
	nats := brokertest.JetStream(t, func(o *server.Options) {
		o.TLSConfig, o.TLSTimeout = &tls.Config{Certificates: []tls.Certificate{authority.Issue(t, "nats").Pair}}, 60
	})
	join(t, nats, `ca="`+write(t, "ca.pem", "\uFEFF"+authority.Cert)+`"`, "").says("leading")
}

func TestABrokerOutsideANodeIsRefused(t *testing.T) {
	known, err := standard.Registry(mirror)
	ct.Must(t, err)
	text := document(`url="nats://127.0.0.1:1"`, `<listen address="127.0.0.1:0"/>`)
	_, err = config.Start(t.Context(), "node.xml", []byte(text), known, config.Options{Logger: slog.New(slog.DiscardHandler)})
	ct.Says(t, fmt.Sprint(err), "is run by espalier serve")
}
