//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/espalier-pubsub/espalier"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

const asProgram = "ESPALIER_CLUSTER_EXAMPLE"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

var nodes, servers = []string{"node-1", "node-2", "node-3"}, []string{"nats-1", "nats-2", "nats-3"}

// example is the running program, as its user sees it.
type example struct {
	t        testing.TB
	output   *ct.Log
	keyboard io.Writer
}

func start(t testing.TB) *example {
	self, err := os.Executable()
	ct.Must(t, err)
	e, program := &example{t: t, output: new(ct.Log)}, exec.Command(self, "-port", "0", "-data", t.TempDir())
	program.Env, program.Stdout, program.Stderr = append(os.Environ(), asProgram+"=1"), e.output, e.output
	e.keyboard, err = program.StdinPipe()
	ct.Must(t, err)
	ct.Must(t, program.Start())
	t.Cleanup(func() {
		_ = program.Process.Signal(syscall.SIGTERM)
		if err := program.Wait(); err != nil || strings.Contains(e.output.String(), "DATA RACE") {
			t.Errorf("it did not end well: %v", err)
		}
		if t.Failed() {
			t.Log(e.output)
		}
	})
	for _, node := range nodes {
		e.awaitLine(node+` \| espalier: serving on`, 0)
	}
	e.awaitLine(`espalier: leading the cluster`, 0)
	return e
}

func (e *example) mark() int { return len(e.output.String()) }

func (e *example) awaitLine(pattern string, since int) {
	e.t.Helper()
	line := regexp.MustCompile(pattern)
	servetest.Await(e.t, pattern, func() bool { return line.MatchString(e.output.String()[since:]) })
}

func (e *example) latest(pattern string) string {
	found := regexp.MustCompile(pattern).FindAllStringSubmatch(e.output.String(), -1)
	return found[len(found)-1][1]
}

func (e *example) url(name string) string { return e.latest(name + ` is process \d+ at (\S+)`) }

func (e *example) leader() string { return e.latest(`(node-\d) \| espalier: leading the cluster`) }

func besides(names []string, one string) string {
	if names[0] == one {
		return names[1]
	}
	return names[0]
}

func (e *example) signal(name string, signal syscall.Signal) {
	id, err := strconv.Atoi(e.latest(name + ` is process (\d+)`))
	ct.Must(e.t, err)
	ct.Must(e.t, syscall.Kill(id, signal))
}

func (e *example) end(name string, signal syscall.Signal) {
	since := e.mark()
	e.signal(name, signal)
	e.awaitLine(name+" has ended", since)
}

// restart returns once the cluster could lose another process.
func (e *example) restart(name string) {
	since := e.mark()
	_, err := fmt.Fprintln(e.keyboard)
	ct.Must(e.t, err)
	if e.awaitLine(name+" is process", since); strings.HasPrefix(name, "node") {
		e.awaitLine(name+` \| .*the cluster has a leader`, since)
	}
	e.stream()
}

// stream returns the NATS server that leads the stream and what it holds, once the other two follow it.
func (e *example) stream() (name string, state jetstream.StreamState) {
	conn, err := nats.Connect(e.url(servers[0]) + "," + e.url(servers[1]) + "," + e.url(servers[2]))
	ct.Must(e.t, err)
	defer conn.Close()
	api, err := jetstream.New(conn)
	ct.Must(e.t, err)
	servetest.Await(e.t, "three replicas", func() bool {
		ctx, cancel := context.WithTimeout(e.t.Context(), time.Second)
		defer cancel()
		stream, err := api.Stream(ctx, "ESPALIER_default")
		if err != nil {
			return false
		}
		group, following := stream.CachedInfo().Cluster, 0
		for _, replica := range group.Replicas {
			if !replica.Offline && replica.Active > 0 && replica.Active < 200*time.Millisecond && replica.Lag < 10 {
				following++
			}
		}
		name, state = group.Leader, stream.CachedInfo().State
		return name != "" && following == 2
	})
	return name, state
}

// dial returns a client that begins with one node, and tries the next whenever it has to connect again.
func (e *example) dial(first int) *espalier.Client {
	var turn atomic.Int64
	dialer := espalier.Dialer{Resolve: func(context.Context, string) (string, error) {
		return e.url(nodes[(first+int(turn.Add(1))-1)%3]), nil
	}}
	client, err := dialer.Dial(servetest.Context(e.t), "name://cluster")
	ct.Must(e.t, err)
	e.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (e *example) askRouter(node, form string) {
	e.t.Helper()
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Post(e.url(node)+"/kn", "application/x-www-form-urlencoded", strings.NewReader(form))
	ct.Must(e.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		e.t.Fatalf("%s answered %s, %v: %s", node, response.Status, err, body)
	}
}
