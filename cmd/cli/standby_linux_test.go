package cli_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/netnstest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// launch runs the real program, and returns once its log has the pattern.
func (p partner) launch(pattern string) process {
	p.t.Helper()
	server := process{exec.CommandContext(p.t.Context(), "espalier", p.serveArgs()...), newTranscript(), newTranscript()}
	server.Stderr = server.err
	if err := server.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(server.kill)
	server.err.await(p.t, pattern)
	return server
}

func (p process) kill() { _, _ = p.Process.Kill(), p.Wait() }

func (p partner) dial() *espalier.Client {
	client, err := espalier.Dial(p.t.Context(), p.url)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestAStandbyHasAnUnbrokenBeginningWhicheverSideIsKilledUnderLoad(t *testing.T) {
	t.Parallel()
	a, b := partners(t, "")
	master := a.launch(`is the master`)
	ctx, stop := context.WithCancel(servetest.Context(t))
	defer stop()
	client, done := a.dial(), make(chan struct{})
	var answered atomic.Int64
	go func() {
		defer close(done)
		for n := int64(1); n <= 100_000; n++ {
			if _, err := client.Publish(ctx, &core.Event{ID: fmt.Sprint(n), Recipient: "q"}); err != nil {
				return
			}
			answered.Store(n)
		}
	}()
	awaitMore := func() {
		wanted := answered.Load() + 30
		servetest.Await(t, "more is published", func() bool { return answered.Load() >= wanted })
	}
	b.launch(`taking a copy`).kill()
	follower := b.launch(`following the master`)
	awaitMore()
	follower.kill()
	surely := answered.Load()
	b.launch(`following the master`)
	awaitMore()
	master.kill()
	stop()
	<-done

	b.do(0, "admin", "promote")
	queued := strings.Fields(b.queued(t))
	last := int64(len(queued) - 1)
	for i, id := range queued[:last] {
		if id != strconv.Itoa(i+1) {
			t.Fatalf("%s stands at place %d", id, i+1)
		}
	}
	if queued[last] != "gap" || last < surely || last > answered.Load()+1 {
		t.Errorf("the queue ends with %s after %d, of %d that were answered and %d before the last copy", queued[last], last, answered.Load(), surely)
	}
	t.Logf("lost %d of %d", answered.Load()-last, answered.Load())
}

func TestAConsumerFromBeyondTheCopyGetsAGapNoticeAndAllThatIsNew(t *testing.T) {
	t.Parallel()
	a, b := partners(t, "")
	master := a.launch(`is the master`)
	a.queue("1", "2")
	b.launch(`following the master`).kill()
	a.queue("lost1", "lost2", "lost3")

	ctx := servetest.Context(t)
	var at atomic.Pointer[string]
	at.Store(&a.url)
	client, err := espalier.Dialer{Resolve: func(context.Context, string) (string, error) { return *at.Load(), nil }}.Dial(ctx, "name://BROKER")
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	consumer, err := client.Queue("q").Consume(ctx)
	if err != nil {
		t.Fatal(err)
	}
	readTo := func(last string) (read string, cursor core.Cursor) {
		for n, err := range consumer.All(ctx) {
			if err != nil {
				t.Fatal(err)
			}
			if read += n.Reason + strings.Join(core.Match{Events: n.Events}.IDs(), "") + ";"; strings.HasSuffix(read, last+";") {
				return read, n.Cursor
			}
		}
		return read, cursor
	}
	_, beyond := readTo("lost3")
	master.kill()

	b.launch(`this server is a standby`)
	at.Store(&b.url)
	consumer.Ack(beyond)
	wantIn(t, b.do(0, "admin", "promote").out.String(), "It cannot tell how much it lacks")
	b.queue("3", "4")
	if read, _ := readTo("4"); read != "a standby took over, and may lack what the former master stored last;3;4;" {
		t.Errorf("read %s", read)
	}
	if err := consumer.Close(); err != nil {
		t.Errorf("the acknowledgement from beyond the copy: %v", err)
	}
	servetest.Await(t, "only what is new waits", func() bool {
		_, queue := request(t, "GET", b.url+"/v1/queues/q", "")
		return strings.Contains(queue, `"queued":3,`)
	})

	kept := a.launch(`following the master`).err.await(t, `kept=(\S+)`)
	partner{t: t, url: serve(t, "--data", kept)}.wantQueued(t, "1 2 lost1 lost2 lost3")
}

func TestAStandbyThatFallsBehindBeginsAgainAndHoldsNobodyBack(t *testing.T) {
	t.Parallel()
	a, b := partners(t, `buffer="1MiB" timeout="1m"`)
	master, follower := a.launch(`is the master`), b.launch(`following the master`)
	follower.signal(t, syscall.SIGSTOP)
	client, body := a.dial(), make([]byte, 512<<10)
	const count = 40 // more than the sockets between them hold
	for range count {
		if _, err := client.Publish(t.Context(), &core.Event{Recipient: "q", Body: body}); err != nil {
			t.Fatal(err)
		}
	}
	if l := a.status().Standbys[0]; l.Behind < count {
		t.Errorf("the master says %+v", l)
	}
	follower.signal(t, syscall.SIGCONT)
	follower.err.await(t, `(?s)the standby fell behind: more than 1MiB.*following the master`)
	master.kill()
	b.do(0, "admin", "promote")
	wantIn(t, b.do(0, "admin", "queues").out.String(), fmt.Sprintf(`"queued":%d,`, count+1))
}

func TestWhatAStandbyReloadsIsWhatItRunsAsMaster(t *testing.T) {
	t.Parallel()
	a, b := partners(t, `role="standby"`)
	original := readFile(t, a.config)
	stored := func(dir, entry string) []byte {
		return []byte(strings.Replace(original, "<services>", fmt.Sprintf(`%s<services><service use="store" dir=%q/>`, entry, dir), 1))
	}
	rewrite := func(document []byte) {
		if err := os.WriteFile(a.config, document, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	dir := a.data
	rewrite(stored(dir, ""))
	a.data = ""
	server := a.launch(`no master answers at ` + b.url)
	rewrite(stored(b.data, ""))
	server.signal(t, syscall.SIGHUP)
	server.err.await(t, `data directory, .* cannot be changed without a restart`)
	rewrite(stored(dir, `<pack use="intebroker" format="text"/>`))
	server.signal(t, syscall.SIGHUP)
	server.err.await(t, `reloaded `)
	wantIn(t, a.do(0, "admin", "promote", "--force").out.String(), "It had no copy")
	wantIn(t, a.do(0, "admin", "status").out.String(), `"format":"text"`)
}

func TestASecondServerOfANameFollowsAndClientsFindItOncePromoted(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for several rounds of mDNS")
	}
	t.Parallel()
	far, near := netnstest.Pair(t)
	file := write(t, "service.xml", `<architecture><pack use="standard"/><allow admin="192.0.2.0/24 127.0.0.1"/>
		<services><service use="discovery"/><service use="standby"/></services></architecture>`)
	serve := func(host netnstest.Host, pattern string) process {
		p := startOn(t, host, "serve", "--config", file, "--listen", "0.0.0.0:0", "--data", t.TempDir())
		p.err.await(t, pattern)
		return p
	}
	master := serve(far, `msg=announced`)
	startOn(t, near, "pub", "--url", "name://BROKER", "--to", "q", "@id=before", "a=1").exits(t, 0)
	serve(near, `following the master`)
	sub := startOn(t, far, "sub", "--url", "name://BROKER", "--queue", "q", "--count", "2")
	sub.out.await(t, `"before"`)
	master.kill()
	wantIn(t, startOn(t, far, "admin", "promote", "--url", "name://BROKER").exits(t, 0).out.String(), `"master":"http://192.0.2.2:`)
	startOn(t, far, "pub", "--url", "name://BROKER", "--to", "q", "@id=after", "a=1").exits(t, 0)
	if got := idsIn(t, sub.exits(t, 0).out.String()); got != "before  after" {
		t.Errorf("got %q around the gap notice", got)
	}
}

// BenchmarkStandby compares a master's rate of queued events with a standby on the same machine and without one.
func BenchmarkStandby(b *testing.B) {
	alone, _ := partners(b, "")
	followed, second := partners(b, "")
	alone.launch(`is the master`)
	followed.launch(`is the master`)
	second.launch(`following the master`)
	batch := make([]*core.Event, 500)
	for i := range batch {
		batch[i] = &core.Event{Recipient: "q", Body: make([]byte, 500)}
	}
	var took [2]time.Duration
	clients := []*espalier.Client{alone.dial(), followed.dial()}
	for b.Loop() {
		for i, client := range clients {
			began := time.Now()
			for range 20 {
				if _, err := client.Publish(b.Context(), batch...); err != nil {
					b.Fatal(err)
				}
			}
			took[i] += time.Since(began)
		}
	}
	b.ReportMetric(took[0].Seconds()/took[1].Seconds(), "followed/alone")
	b.ReportMetric(float64(b.N*20*len(batch))/took[1].Seconds(), "events/s")
}
