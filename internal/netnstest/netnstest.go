// Package netnstest gives a test hosts of its own, as Linux network namespaces, so that its multicast never
// reaches a real network.
package netnstest

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// Host is a network namespace with loopback up, and no routes but those of its links.
type Host struct {
	t        testing.TB
	ip, name string
}

// NewHost makes a host that lasts as long as the test. Where none can be made the test is skipped, or fails
// if CI=true.
func NewHost(t testing.TB) Host {
	t.Helper()
	h := Host{t, servetest.Program(t, "ip"), "espalier-test-" + strings.ToLower(rand.Text()[:10])}
	if out, err := exec.Command(h.ip, "netns", "add", h.name).CombinedOutput(); err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI needs network namespaces: %v: %s", err, out)
	} else if err != nil {
		t.Skipf("cannot make a network namespace, which takes root: %v: %s", err, out)
	}
	t.Cleanup(func() { run(t, h.ip, "netns", "delete", h.name) })
	h.IP("link set lo up")
	return h
}

// Pair makes two hosts whose interfaces eth0 are joined, with the addresses 192.0.2.1 and 192.0.2.2.
func Pair(t testing.TB) (first, second Host) {
	t.Helper()
	first, second = NewHost(t), NewHost(t)
	first.Join(second, "eth0", "192.0.2")
	return first, second
}

// Join adds a veth pair whose ends have the same name. The host gets the address .1 of the network, and the other .2.
func (h Host) Join(other Host, link, network string) {
	h.t.Helper()
	h.IP("link add " + link + " type veth peer name " + link + " netns " + other.name)
	h.IP("address add " + network + ".1/24 dev " + link)
	other.IP("address add " + network + ".2/24 dev " + link)
	h.IP("link set " + link + " up")
	other.IP("link set " + link + " up")
}

// IP runs ip(8) on the host.
func (h Host) IP(arguments string) {
	h.t.Helper()
	run(h.t, h.ip, append([]string{"-netns", h.name}, strings.Fields(arguments)...)...)
}

// Command returns one that runs on the host. Its process is the program's own, so signals reach it.
func (h Host) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, h.ip, append([]string{"netns", "exec", h.name, program}, args...)...)
}

func run(t testing.TB, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %s: %v: %s", program, strings.Join(args, " "), err, out)
	}
}

const hostVariable = "ESPALIER_TEST_HOST"

// Enter lets a top-level test use multicast in its own process. In the process that go test started, it runs the
// test again on the first host of a [Pair], and returns false: the test must then return. There it returns that
// host and true.
func Enter(t *testing.T) (here Host, inside bool) {
	t.Helper()
	if name := os.Getenv(hostVariable); name != "" {
		own, _ := os.Stat("/proc/self/ns/net")
		if made, err := os.Stat("/run/netns/" + name); err != nil || !os.SameFile(own, made) {
			t.Fatalf("%s is set, but this process is not in that namespace", hostVariable)
		}
		return Host{t, servetest.Program(t, "ip"), name}, true
	}
	t.Parallel()
	host, _ := Pair(t)
	again := host.Command(servetest.Context(t), os.Args[0], "-test.v", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	again.Env = append(os.Environ(), hostVariable+"="+host.name)
	if out, err := again.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("in its namespace: %v\n%s", err, out)
	}
	return Host{}, false
}
