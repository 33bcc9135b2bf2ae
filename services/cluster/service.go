// Package cluster makes several nodes one service. The node that has the lease of a store on NATS JetStream
// runs the broker. The others keep their copy of the store up to date and relay their clients' connections to
// it, and one of them starts the broker when it is gone. To every other component that is a restart.
package cluster

import (
	"context"
	"crypto/x509"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/cluster/internal/jetstore"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/pemfile"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Cluster is the service that holds a node's settings. A broker that selects it starts only inside [Node.Run].
var Cluster = core.Service{
	Name:    "cluster",
	Doc:     "Makes this one node of a cluster, whose store and order of events are on NATS JetStream.",
	Example: `<service use="cluster" url="nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222"/>`,
	Params: core.Params{
		core.String("url").Required().Secret().Doc("The nats:// or tls:// URLs of the NATS servers, with commas between. They may hold a user and password, or a token."),
		core.String("name").Default("default").Doc("Tells this cluster from others on the same servers."),
		core.String("advertise").Doc("The host and port at which the other nodes reach this one's listener, if not the address that it is bound to."),
		core.Int("replicas").Default("3").Positive().Doc("How many NATS servers keep the store, from 1 to 5."),
		core.Duration("lease").Default("3s").Positive().Doc("How long the leader may be silent before another node takes over."),
		core.String("credentials").Doc("A NATS credentials file."),
		core.String("ca").Doc("The PEM file of the authorities that vouch for the NATS servers, if not the system's."),
	},
	Rules: core.Rules{Fixed: true, Needs: []string{"service:store", "service:listen"}},
	New:   newService,
}

// service has the settings of a node and, once it has started, the leader's view of the cluster.
type service struct {
	options   jetstore.Options
	advertise string
	office    *office
	fenced    *core.Tx
}

const shortestLease = 200 * time.Millisecond

func newService(s *core.Setup) (any, error) {
	c := &service{advertise: s.String("advertise"), options: jetstore.Options{
		URL: s.String("url"), Name: s.String("name"), Replicas: s.Int("replicas"), Lease: s.Duration("lease"),
	}}
	for i, text := range strings.Split(c.options.URL, ",") {
		if u, err := url.Parse(strings.TrimSpace(text)); err != nil || u.Hostname() == "" || u.Scheme != "nats" && u.Scheme != "tls" {
			return nil, s.Errorf("url", "the cluster's URL number %d is not like nats://127.0.0.1:4222 or tls://nats.example", i+1) // it may hold a password
		}
	}
	switch {
	case !jetstore.ValidName(c.options.Name):
		return nil, s.Errorf("name", "the name %s is not up to 64 letters, digits, hyphens and underscores", core.Quote(c.options.Name))
	case c.options.Replicas > 5:
		return nil, s.Errorf("replicas", "JetStream keeps at most 5 replicas, not %d", c.options.Replicas)
	case c.options.Lease < shortestLease:
		return nil, s.Errorf("lease", "the lease must be at least %s", shortestLease)
	case c.advertise != "" && !isReachable(c.advertise):
		return nil, s.Errorf("advertise", "%s is not a host and a port that another node could connect to, such as 10.0.0.5:8000", core.Quote(c.advertise))
	}
	if credentials, err := s.Path("credentials"); err != nil {
		return nil, err
	} else if credentials != "" {
		c.options.NATS = append(c.options.NATS, nats.UserCredentials(credentials))
	}
	if ca, err := s.Path("ca"); err != nil {
		return nil, err
	} else if ca != "" {
		c.options.NATS = append(c.options.NATS, nats.ClientTLSConfig(nil, func() (*x509.CertPool, error) { return readAuthorities(ca) }))
	}
	data, _ := core.Find[store.Store](s)
	s.OnStart(func(ctx context.Context) error { return c.start(ctx, data) })
	c.gauge(s, "cluster_term", "A number that grows whenever another node takes the lease.", func(o *office) int64 { return int64(o.term.Number()) })
	c.gauge(s, "cluster_log_bytes", "About how much each replica of the stream holds.", func(o *office) int64 { return o.term.LogBytes() })
	c.gauge(s, "cluster_relayed_connections", "Connections that have come through other nodes.", (*office).countRelayed)
	return c, nil
}

func isReachable(address string) bool {
	host, port, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && number != 0 && !isWildcard(host)
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// readAuthorities is called for each connection, so a renewed file needs no restart.
func readAuthorities(path string) (*x509.CertPool, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return pemfile.Authorities(path, content)
}

func (c *service) gauge(s *core.Setup, name, help string, read func(*office) int64) {
	s.Gauge(name, help, func() float64 {
		if c.office == nil {
			return 0
		}
		return float64(read(c.office))
	})
}

func (c *service) start(ctx context.Context, data store.Store) error {
	o, leading := ctx.Value(officeKey{}).(*office)
	if !leading {
		return core.Errorf(core.CodeUnavailable, "a node of a cluster is run by espalier serve, or by cluster.Node")
	}
	if data == nil || data.Status().Epoch != o.term.Status().Epoch {
		return core.Errorf(core.CodeConflict, "a cluster's store is on JetStream, so the service store must have no dir")
	}
	c.office = o
	return nil
}

// fenceKey is never set.
var fenceKey = []byte("cluster/fence")

// Observe makes every publish wait for a commit, even one that nothing durable matches here. A leader that has
// been deposed cannot know which subscriptions there are by now, so it must acknowledge nothing.
func (c *service) Observe(tx *core.Tx, _ *core.Event) {
	if tx != c.fenced && c.office != nil {
		c.fenced = tx
		tx.Delete(fenceKey)
	}
}

// Panels adds the leader to the console's status page.
func (c *service) Panels() []panel.Panel {
	return []panel.Panel{{Name: panel.Status, View: func(*panel.Request) ([]panel.Section, error) {
		o := c.office
		if o == nil {
			return nil, nil
		}
		return []panel.Section{panel.Figures{Title: "Cluster", Items: []panel.Figure{
			{Label: "Name", Value: c.options.Name}, {Label: "Leader", Value: panel.Code(o.seat.Address)}, {Label: "Term", Value: o.term.Number()},
			{Label: "Relayed connections", Value: o.countRelayed()}, {Label: "Log", Value: panel.Bytes(o.term.LogBytes())},
		}}}, nil
	}}}
}
