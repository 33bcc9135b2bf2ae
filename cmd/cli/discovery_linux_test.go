package cli_test

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/netnstest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// process is the real program on a host of the test's own.
type process struct {
	*exec.Cmd
	out, err *transcript
}

func startOn(t *testing.T, host netnstest.Host, args ...string) process {
	t.Helper()
	p := process{host.Command(servetest.Context(t), "espalier", args...), newTranscript(), newTranscript()}
	p.Stdout, p.Stderr, p.Dir = p.out, p.err, t.TempDir()
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Wait() }) // the end of the test's context has killed it
	return p
}

func (p process) exits(t *testing.T, code int) process {
	t.Helper()
	if _ = p.Wait(); p.ProcessState.ExitCode() != code {
		t.Fatalf("%q: %s, want %d:\n%s%s", p.Args, p.ProcessState, code, p.out, p.err)
	}
	return p
}

func (p process) signal(t *testing.T, s syscall.Signal) {
	t.Helper()
	if err := p.Process.Signal(s); err != nil {
		t.Fatal(err)
	}
}

func serveOn(t *testing.T, host netnstest.Host, services string) process {
	t.Helper()
	file := write(t, "service.xml", `<architecture><pack use="standard"/><services>`+services+`</services></architecture>`)
	p := startOn(t, host, "serve", "--config", file, "--listen", "0.0.0.0:0")
	p.err.await(t, `serving on`)
	return p
}

const findable = `<service use="discovery"/><service use="pulse" every="200ms"/>`

func TestClientsFindANameOnAnotherHostAndFollowItWhenItMoves(t *testing.T) {
	t.Parallel()
	far, near := netnstest.Pair(t)
	first := serveOn(t, far, findable)
	sub := startOn(t, near, "sub", "--url", "name://BROKER", "--count", "2")
	sub.out.await(t, `ready`)
	monitor := startOn(t, near, "monitor", "--url", "name://broker")
	startOn(t, near, "pub", "--url", "name://BROKER", "@id=before", "a=1").exits(t, 0)
	sub.out.await(t, `"before"`)
	monitor.out.await(t, `"name":"BROKER","role":"master".*"events_total":1,`)

	first.signal(t, syscall.SIGKILL)
	monitor.out.await(t, `{"alert":"name://broker"`)
	serveOn(t, near, findable)
	sub.out.await(t, `"reason":"reconnected"`)
	startOn(t, far, "pub", "--url", "name://BROKER", "@id=after", "a=1").exits(t, 0)
	wantIn(t, sub.exits(t, 0).out.String(), `"after"`)
	monitor.out.await(t, `{"recovered":"name://broker".*"restarted":true}\n{"pulse"`)
}

func TestMonitorLeavesAFrozenServiceForTheNextOfItsName(t *testing.T) {
	t.Parallel()
	far, near := netnstest.Pair(t)
	frozen := serveOn(t, far, findable)
	monitor := startOn(t, near, "monitor", "--url", "name://BROKER", "--format", "text")
	monitor.out.await(t, `BROKER \(master\)`)
	frozen.signal(t, syscall.SIGSTOP)
	monitor.out.await(t, `ALERT no pulse from name://BROKER`)
	serveOn(t, far, findable)
	monitor.out.await(t, `RECOVERED .* restarted or been replaced`)
}

func TestAServiceIsNotAnnouncedUnlessAsked(t *testing.T) {
	t.Parallel()
	far, near := netnstest.Pair(t)
	startOn(t, far, "serve", "--listen", "0.0.0.0:8000").err.await(t, `serving on`)
	serveOn(t, far, strings.Replace(findable, `"discovery"`, `"discovery" name="OTHER"`, 1)).err.await(t, `announced`)
	startOn(t, near, "pub", "--url", "192.0.2.1:8000", "a=1").exits(t, 0)
	wantIn(t, startOn(t, near, "pub", "--url", "name://BROKER", "a=1").exits(t, 1).err.String(),
		`cannot connect to name://BROKER: no master named "BROKER" answered on lo, eth0; these did: OTHER (master)`+"\n")
}
