package httpapi_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

// serveCommand runs the real command, so that its memory is its own.
func serveCommand(t *testing.T) (service servetest.Service, pid int) {
	program := filepath.Join(t.TempDir(), "espalier")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "../../cmd/espalier").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	server := exec.CommandContext(t.Context(), program, "serve", "--listen", "127.0.0.1:0", "--data", t.TempDir())
	server.Dir = t.TempDir()
	log, err := server.StderrPipe()
	check(t, err)
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if _, url, found := strings.Cut(lines.Text(), "serving on "); found {
			return servetest.Service{URL: url}, server.Process.Pid
		}
	}
	t.Fatal("the command did not come to serve")
	return
}

func peakMiB(t *testing.T, pid int) (mib int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &mib)
	check(t, err)
	return mib >> 10
}

// A reader returns the number of the next event, or how many were lost.
type reader func() (number, lost int64)

func goReader(t *testing.T, client *espalier.Client) reader {
	ctx := t.Context()
	s, err := client.Subscribe(ctx, servetest.All)
	check(t, err)
	return func() (number, lost int64) {
		n, err := s.Next(ctx)
		if err != nil {
			t.Fatal(err)
		} else if n.Gap == 0 {
			number, _ = n.Events[0].Get("n").Int()
		}
		return number, n.Gap
	}
}

func jsonReader(t *testing.T, next func() string) reader {
	return func() (number, lost int64) {
		var n struct {
			Gap    int64
			Events []struct{ N int64 }
		}
		line := next()
		for ; line == "\n"; line = next() {
		}
		if check(t, json.Unmarshal([]byte(line), &n)); n.Gap == 0 {
			number = n.Events[0].N
		}
		return number, n.Gap
	}
}

func webSocketReader(t *testing.T, service servetest.Service) reader {
	ctx := servetest.Context(t)
	conn, _, err := websocket.Dial(ctx, service.URL+"/v1/stream", nil) //nolint:bodyclose // the connection owns it
	check(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	check(t, conn.Write(ctx, websocket.MessageText, []byte(`{"subscribe":"<filter/>"}`)))
	next := func() string {
		_, message, err := conn.Read(ctx)
		check(t, err)
		return string(message)
	}
	next()
	return jsonReader(t, next)
}

func TestStalledSubscribersCostLittleHoldNobodyUpAndLearnTheirLoss(t *testing.T) {
	sharedtest.Heavy(t, "passes 400 MB")
	const total, size, batch, mostMiB = 400_000, 1000, 1000, 350
	service, pid := serveCommand(t)
	ctx := servetest.Context(t)
	client, err := espalier.Dial(ctx, service.URL)
	check(t, err)
	defer client.Close()
	lines := subscribeToAll(t, service)
	live, stalled := goReader(t, client), map[string]reader{
		"binary":     goReader(t, client), // on the connection of the publisher and the live subscriber
		"JSON Lines": jsonReader(t, func() string { return lines.next() }),
		"WebSocket":  webSocketReader(t, service),
	}

	events := make([]*core.Event, batch)
	for first := 0; first < total; first += batch {
		for i := range events {
			events[i] = servetest.Numbered(first+i, size)
		}
		_, err := client.Publish(ctx, events...)
		check(t, err)
		for i := range events {
			if number, lost := live(); number != int64(first+i) || lost != 0 {
				t.Fatalf("the live subscriber wanted event %d, and got event %d or a gap of %d", first+i, number, lost)
			}
		}
	}

	for name, read := range stalled {
		var next, missed int64
		for next < total {
			number, lost := read()
			if lost < 0 || lost == 0 && number != next {
				t.Fatalf("%s: wanted event %d, and got event %d or a gap of %d", name, next, number, lost)
			}
			next, missed = next+max(lost, 1), missed+lost
		}
		if t.Logf("%s: got %d and was told of %d", name, next-missed, missed); next != total || missed == 0 {
			t.Errorf("%s: that does not account for %d events with a gap", name, total)
		}
	}
	_, err = client.Publish(ctx, servetest.Numbered(total, 0))
	check(t, err)
	for name, read := range stalled {
		if number, _ := read(); number != total {
			t.Errorf("%s: did not carry on", name)
		}
	}
	peak := peakMiB(t, pid)
	if t.Logf("the server's peak was %d MiB", peak); peak >= mostMiB {
		t.Errorf("that is not under %d MiB", mostMiB)
	}
}
