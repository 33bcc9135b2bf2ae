package jetstore_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/brokertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/cluster/internal/jetstore"
	"github.com/espalier-pubsub/espalier/services/store"
)

// single starts a server, and returns the options of a store on it.
func single(t *testing.T, change func(*server.Options)) jetstore.Options {
	return jetstore.Options{
		URL: brokertest.JetStream(t, change), Name: "test", Replicas: 1, Lease: 200 * time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	}
}

func threeServers(t *testing.T) string {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	ct.Must(t, err)
	seed := socket.Addr().(*net.TCPAddr)
	ct.Must(t, socket.Close())
	var urls []string
	for i, port := range []int{seed.Port, server.RANDOM_PORT, server.RANDOM_PORT} {
		urls = append(urls, brokertest.JetStream(t, func(o *server.Options) {
			o.ServerName, o.Routes = fmt.Sprint("s", i), server.RoutesFromStr("nats://"+seed.String())
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}
		}))
	}
	return strings.Join(urls, ",")
}

func connect(t *testing.T, options jetstore.Options) *jetstore.Replica {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	r, err := jetstore.Connect(ctx, options)
	ct.Must(t, err)
	t.Cleanup(r.Close)
	return r
}

func lead(t *testing.T, r *jetstore.Replica) *jetstore.Term {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	term, err := r.Lead(ctx, nil)
	ct.Must(t, err)
	t.Cleanup(func() { ct.Must(t, term.Close()) })
	return term
}

func awaitHolder(ctx context.Context, r *jetstore.Replica, term uint64) {
	for holder, changed := r.Holder(); holder.Term != term && ctx.Err() == nil; holder, changed = r.Holder() {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

// neverLeads checks that a new replica logs a fault, and does not take the lease.
func neverLeads(t *testing.T, options jetstore.Options, fault string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	var logged string
	options.Logger = slog.New(slog.NewTextHandler(writerFunc(func(line []byte) { logged = string(line); cancel() }), nil))
	if _, err := connect(t, options).Lead(ctx, nil); err == nil {
		t.Fatal("it took the lease")
	}
	ct.Says(t, logged, fault)
}

func put(key, value string) []core.Write {
	return []core.Write{{Key: []byte(key), Value: []byte(value)}}
}

func holds(t *testing.T, s store.Store, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	ct.Must(t, s.Scan(nil, func(key, value []byte) error { got[string(key)] = string(value); return nil }))
	if !maps.Equal(got, want) {
		t.Fatalf("the records differ; got the keys %q, want %q", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

func apiOf(t *testing.T, options jetstore.Options) jetstream.JetStream {
	conn, err := nats.Connect(options.URL)
	ct.Must(t, err)
	t.Cleanup(conn.Close)
	api, err := jetstream.New(conn)
	ct.Must(t, err)
	return api
}

func streamOf(t *testing.T, options jetstore.Options) jetstream.Stream {
	found, err := apiOf(t, options).Stream(t.Context(), "ESPALIER_"+options.Name)
	ct.Must(t, err)
	return found
}

func stateOf(t *testing.T, s jetstream.Stream) jetstream.StreamState {
	info, err := s.Info(t.Context())
	ct.Must(t, err)
	return info.State
}

// line is a replica's way to NATS, with faults.
type line struct {
	down         atomic.Bool  // nothing is sent
	downAtAnswer atomic.Bool  // it goes down once a message has been stored
	passAnswers  atomic.Int64 // so many answers to appends arrive
	dropAnswers  atomic.Int64 // and then so many are spoilt
}

func newLine(options *jetstore.Options) *line {
	l := new(line)
	options.NATS = []nats.Option{nats.SetCustomDialer(l)}
	return l
}

func (l *line) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return faultyConn{conn, l}, err
}

type faultyConn struct {
	net.Conn
	*line
}

func (c faultyConn) Write(p []byte) (int, error) {
	if c.down.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c faultyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if answer := bytes.Index(p[:n], []byte(`{"stream":`)); answer >= 0 {
		if c.downAtAnswer.Load() {
			c.down.Store(true)
		}
		if c.dropAnswers.Load() > 0 && c.passAnswers.Add(-1) < 0 {
			c.dropAnswers.Add(-1)
			subject := p[bytes.LastIndex(p[:answer], []byte("_INBOX.")):]
			subject[bytes.IndexByte(subject, ' ')+1] = '0' // the id of no subscription
		}
	}
	return n, err
}
