package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
)

func stoppedClock() *coretest.Clock {
	return coretest.NewClock(time.Date(2026, 1, 5, 9, 30, 0, 0, time.UTC))
}

// pulsing returns a service that pulses when its clock is moved, and has a pack's metrics.
func pulsing(t *testing.T) (*command, *coretest.Clock) {
	stock := core.Service{Name: "stock", New: func(s *core.Setup) (any, error) {
		s.Counter("boxes_total", "Boxes.").Add(3)
		return struct{}{}, nil
	}}
	file := write(t, "service.xml", `<architecture><dispatcher use="content"/><pack use="extras"/><services><service use="pulse"/></services></architecture>`)
	clock := stoppedClock()
	service := surroundings{clock: clock, brokerClock: clock, extra: []core.Component{stock}}.start(t, "serve", "--config", file, "--listen", "127.0.0.1:0")
	service.url()
	clock.AwaitAlarms(t, 1)
	return service, clock
}

func TestMonitorAlertsOnceWhenThePulsesStopAndSaysWhenTheyAreBack(t *testing.T) {
	service, serviceClock := pulsing(t)
	clock := stoppedClock()
	monitor := surroundings{clock: clock}.start(t, "monitor", "--url", service.url())
	monitor.out.await(t, `^{"pulse":1,.*"components":{"listen":{[^}]*},"stock":{"boxes_total":3}}}\n`)

	clock.Advance(15*time.Second - 1)
	serviceClock.Advance(5 * time.Second)
	monitor.out.await(t, `^{"pulse":1,.*\n{"pulse":2,.*\n`)

	clock.Advance(15 * time.Second)
	monitor.out.await(t, `\n{"alert":"`+service.url()+`","time":"2026-01-05T09:30:29.999999999Z","silence":15,"reason":"the service does not answer"}\n`)
	for range 3 { // each new connection repeats the second pulse
		clock.AwaitAlarms(t, 2)
		clock.Advance(5 * time.Second)
	}
	serviceClock.AwaitAlarms(t, 1)
	serviceClock.Advance(5 * time.Second)
	monitor.out.await(t, `^{"pulse":1,.*\n{"pulse":2,.*\n{"alert".*\n{"recovered":"[^"]+","time":"[^"]+","silence":30,"restarted":false}\n{"pulse":3,.*\n$`)
	monitor.interrupt()
	monitor.exits(0)
}

func TestMonitorExitsOnAnAlertIfAskedTo(t *testing.T) {
	service, _ := pulsing(t)
	clock := stoppedClock()
	monitor := surroundings{clock: clock}.start(t, "monitor", "--url", service.url(), "--exit-on-alert", "--timeout", "500ms", "--format", "text")
	monitor.out.await(t, `published`)
	service.interrupt()
	monitor.err.await(t, `shutting down; trying again`)
	clock.Advance(500 * time.Millisecond)
	wantIn(t, monitor.exits(1).out.String(), "09:30:00 ALERT no pulse from "+service.url()+" for 500ms: the service is shutting down\n")
}

func TestMonitorAlertsIfNoPulseEverComes(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	clock := stoppedClock()
	monitor := surroundings{clock: clock}.start(t, "monitor", "--url", strings.Replace(gone.URL, "//", "//user:secret@", 1), "--exit-on-alert")
	monitor.err.await(t, `refused`)
	clock.Advance(10 * time.Second)
	wantIn(t, monitor.exits(1).out.String(), `{"alert":"`+gone.URL, `"silence":10,`, "refused")
	if said := monitor.out.String() + monitor.err.String(); strings.Contains(said, "secret") {
		t.Errorf("the password is in:\n%s", said)
	}
}

func TestMonitorShowsInTextWhatHasChanged(t *testing.T) {
	service, serviceClock := pulsing(t)
	monitor := surroundings{clock: stoppedClock()}.start(t, "monitor", "--url", service.url(), "--count", "2", "--format", "text")
	monitor.out.await(t, `^09:30:00 up 0s  published 0 at 0.0/s .*\n +broker: generation=1\n +stock: boxes_total=3\n$`)
	run(t, "pub", "--url", service.url(), "a=1")
	serviceClock.Advance(5 * time.Second)
	monitor.exits(0).out.await(t, `=3\n09:30:00 up 5s  published 1 at 0.2/s \(peak 0.2, mean 0.2\)  notified 0  subscriptions 0  memory \d+ MiB\n$`)
	wantIn(t, run(t, "monitor", "--url", service.url(), "--count", "1", "--format", "xml"),
		`<pulse number="2" `, `<rate now="0.2" `, `<component name="stock"><metric name="boxes_total" value="3"/></component>`)
}

func TestMonitorEndsAtOnceOnWhatWaitingWillNotMend(t *testing.T) {
	answering := func(status int, body string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	for url, want := range map[string]string{
		serve(t):                        `add <service use="pulse"/>`,
		"ftp://127.0.0.1":               "must be like",
		answering(403, ""):              "403 Forbidden",
		answering(200, "<html>\x1b[2J"): `it sent "<html>\x1b[2J", which is not a pulse`,
		answering(200, `{"pulse":1,"every":1e99}`): "not a pulse",
		answering(200, strings.Repeat("x", 2<<20)): "a line of more than 1",
	} {
		wantIn(t, surroundings{clock: stoppedClock()}.start(t, "monitor", "--url", url).exits(1).err.String(), want)
	}
	wantIn(t, start(t, "monitor", "--timeout", "0").exits(2).err.String(), "above zero")
}

func TestMonitorTakesARepeatedPulseForNoSignOfLife(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for _, node := range []string{"a", "a", "b"} {
			fmt.Fprintf(w, `{"pulse":1,"every":5,"node":%q}`+"\n\n", node)
		}
	}))
	defer server.Close()
	start(t, "monitor", "--url", server.URL, "--count", "2").exits(0).out.await(t, `^.*"node":"a".*\n.*"node":"b".*\n$`)
}
