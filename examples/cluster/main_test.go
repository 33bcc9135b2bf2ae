//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

func TestTheClusterOutlivesAnyOneProcess(t *testing.T) {
	sharedtest.Heavy(t, "starts and kills six processes")
	e := start(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	load := startLoad(e)
	load.runsFor(500)
	e.stream()

	// What is half done now must be finished by another node.
	client := e.dial(0)
	pairs, err := client.Register(ctx, "pairs", `<subscribe><then><require>first</require><require>second</require></then><notification><pull/></notification></subscribe>`, 0)
	ct.Must(t, err)
	_, err = client.Publish(ctx, ct.Events(t, `{"@id":"early","first":1}`)...)
	ct.Must(t, err)
	e.askRouter(nodes[0], "do_method=route&kn_from=/prices&kn_to=/all")
	e.askRouter(nodes[1], "do_method=notify&kn_to=/prices&kn_payload=before")

	resumes := func(what string, fault func()) {
		t.Helper()
		began := time.Now()
		fault()
		load.flows()
		t.Logf("%s: delivery resumed after %s", what, time.Since(began).Round(10*time.Millisecond))
	}
	ends := func(what, name string, signal syscall.Signal) {
		t.Helper()
		resumes(what, func() { e.end(name, signal) })
		e.restart(name)
		load.runsFor(500)
	}
	first := e.leader()
	ends("a follower killed", besides(nodes, first), syscall.SIGKILL)
	ct.Equal(t, e.leader(), first)
	ends("the leader killed", first, syscall.SIGKILL)
	ct.Equal(t, e.leader() == first, false)
	server, _ := e.stream()
	ends("a NATS server that follows killed", besides(servers, server), syscall.SIGKILL)
	server, _ = e.stream()
	ends("the NATS server that leads the stream killed", server, syscall.SIGKILL)
	ends("the leader stopped", e.leader(), syscall.SIGTERM)
	pausedLeaderIsFenced(e, resumes)
	load.flows()
	load.finish()

	_, err = client.Publish(ctx, ct.Events(t, `{"@id":"late","second":1}`)...)
	ct.Must(t, err)
	matched, err := pairs.Lease(ctx, 1, time.Minute)
	ct.Must(t, err)
	ct.Equal(t, fmt.Sprint(core.Match{Events: matched[0].Events}.IDs()), "[early late]")

	e.askRouter(nodes[2], "do_method=notify&kn_to=/prices&kn_payload=after")
	for _, node := range nodes {
		replays(e, node, "/all", "before", "after")
	}
	if _, state := e.stream(); state.FirstSeq <= 1 {
		t.Errorf("the load was too light to have the log shortened: %d bytes", state.Bytes)
	}
}

// replays reads a KnowNow topic's retained events through a tunnel.
func replays(e *example, node, topic string, payloads ...string) {
	journal := "/who/anonymous/s/" + node + "/kn_journal"
	request, err := http.NewRequestWithContext(servetest.Context(e.t), http.MethodGet, e.url(node)+"/kn?do_method=route&kn_response_format=simple&kn_from="+journal, nil)
	ct.Must(e.t, err)
	tunnel, err := http.DefaultClient.Do(request)
	ct.Must(e.t, err)
	defer tunnel.Body.Close()
	e.askRouter(node, "do_method=route&do_max_age=infinity&kn_from="+topic+"&kn_to="+journal)
	for lines := bufio.NewScanner(tunnel.Body); len(payloads) > 0; {
		if !lines.Scan() {
			e.t.Fatalf("%s did not replay %q: %v", node, payloads, lines.Err())
		}
		if strings.HasPrefix(lines.Text(), payloads[0]) {
			payloads = payloads[1:]
		}
	}
}

// The publish that waits for the paused leader matches nothing that it knows of, but does match a subscription
// that its successor has made.
func pausedLeaderIsFenced(e *example, resumes func(string, func())) {
	t, former, since := e.t, e.leader(), e.mark()
	ctx := servetest.Context(t)
	conn, err := net.Dial("tcp", strings.TrimPrefix(e.url(former), "http://"))
	ct.Must(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	send := func(id string) {
		body := `{"@id":"` + id + `","stray":1}`
		_, err := fmt.Fprintf(conn, "POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		ct.Must(t, err)
	}
	acknowledged := func() bool {
		ct.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		response, err := http.ReadResponse(replies, nil)
		return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusMultipleChoices
	}
	send("while-leading")
	ct.Equal(t, acknowledged(), true)

	e.signal(former, syscall.SIGSTOP)
	woken := false
	defer func() {
		if !woken {
			e.signal(former, syscall.SIGCONT)
		}
	}()
	e.awaitLine("espalier: leading the cluster", since)
	client := e.dial(slices.Index(nodes, e.leader()))
	strays, err := client.Register(ctx, "strays", `<subscribe><require>stray</require><notification><pull/></notification></subscribe>`, 0)
	ct.Must(t, err)
	send("while-deposed")
	resumes("the paused leader woken", func() { e.signal(former, syscall.SIGCONT); woken = true })
	ct.Equal(t, acknowledged(), false)
	e.awaitLine(former+` \| .*no longer leading`, since)

	_, err = e.dial(slices.Index(nodes, former)).Publish(ctx, ct.Events(t, `{"@id":"while-following","stray":1}`)...)
	ct.Must(t, err)
	got, err := strays.Lease(ctx, 10, time.Minute)
	ct.Must(t, err)
	ct.Equal(t, got[0].Events[0].ID, "while-following")
}
