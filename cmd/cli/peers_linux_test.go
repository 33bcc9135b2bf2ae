package cli_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/netnstest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

// awaitInterest returns once the service on the host's default port knows of one filter at a peer.
func awaitInterest(t *testing.T, host netnstest.Host) {
	t.Helper()
	curl := servetest.Program(t, "curl")
	servetest.Await(t, "a peer's interest", func() bool {
		answer, _ := host.Command(t.Context(), curl, "-s", "--noproxy", "*", "127.0.0.1:8000/v1/messages", "-d", "<message><protocol><peers/></protocol></message>").Output()
		return strings.Contains(string(answer), `reachable="true" distance="1" filters="1"`)
	})
}

func TestAPeerThatIsNamedOnOneSideOutlastsAReloadAndAKill(t *testing.T) {
	t.Parallel()
	far, near := netnstest.Pair(t)
	farFlags := []string{"serve", "--config", write(t, "far.xml", `<architecture><pack use="standard"/><allow admin="127.0.0.1 192.0.2.2"/></architecture>`), "--listen", "0.0.0.0:8000", "--data", t.TempDir()}
	plain := startOn(t, far, farFlags...)
	file := write(t, "service.xml", `<architecture><pack use="standard"/></architecture>`)
	naming := startOn(t, near, "serve", "--config", file, "--data", t.TempDir(), "--peer", "http://192.0.2.1:8000")
	naming.err.await(t, `the link is up`)

	live := startOn(t, near, "sub", "--topic", "/near", "--count", "1")
	queued := startOn(t, far, "sub", "--queue", "jobs", "--topic", "/far", "--count", "1")
	awaitInterest(t, far)
	awaitInterest(t, near)
	startOn(t, far, "pub", "--topic", "/near", "@id=inwards", "a=1").exits(t, 0)
	startOn(t, near, "pub", "--topic", "/far", "@id=outwards", "a=1").exits(t, 0)
	wantIn(t, live.exits(t, 0).out.String(), `"inwards"`)
	wantIn(t, queued.exits(t, 0).out.String(), `"outwards"`)

	if err := os.WriteFile(file, []byte(`<architecture><pack use="standard"/><limits hops="9"/></architecture>`), 0o600); err != nil {
		t.Fatal(err)
	}
	naming.signal(t, syscall.SIGHUP)
	naming.err.await(t, `reloaded `)
	plain.signal(t, syscall.SIGKILL)
	plain.exits(t, -1)
	startOn(t, near, "pub", "--topic", "/far", "@id=waited", "a=1").exits(t, 0)
	startOn(t, far, farFlags...).err.await(t, `serving on`)
	if got := idsIn(t, startOn(t, far, "sub", "--queue", "jobs", "--count", "1").exits(t, 0).out.String()); got != "waited" {
		t.Errorf("got %s", got)
	}
}

func TestAServiceOnTheNetworkTakesNoPeerUntilItNamesThatMachineToo(t *testing.T) {
	t.Parallel()
	far, near := netnstest.Pair(t)
	curl, flags := servetest.Program(t, "curl"), []string{"serve", "--listen", "0.0.0.0:8000", "--data", t.TempDir()}
	plain := startOn(t, far, flags...)
	plain.err.await(t, `serving on`)
	stranger := startOn(t, near, "serve", "--listen", "0.0.0.0:8000", "--data", t.TempDir(), "--peer", "http://192.0.2.1:8000")
	stranger.err.await(t, `192.0.2.2 may not link as a peer`)
	answer, _ := near.Command(t.Context(), curl, "-s", "--noproxy", "*", "192.0.2.1:8000/v1/messages", "-d", "<message><protocol><peers/></protocol></message>").Output()
	wantIn(t, string(answer), "administration from another machine is off")

	plain.signal(t, syscall.SIGTERM)
	plain.exits(t, 0)
	startOn(t, far, append(flags, "--peer", "http://192.0.2.2:8000")...).err.await(t, `the link is up`)
	stranger.err.await(t, `the link is up`)
}

func TestTheOriginalsPeersFindEachOtherByMulticastDNS(t *testing.T) {
	t.Parallel()
	original := readFile(t, sharedtest.Path(t, "original/configurations/simpleP2PLocalSienaConfiguration.xml"))
	file := write(t, "watched.xml", strings.Replace(original, "</arch:architecture>", `<allow admin="127.0.0.1"/></arch:architecture>`, 1))
	far, near := netnstest.Pair(t)
	for _, host := range []netnstest.Host{far, near} {
		startOn(t, host, "serve", "--config", file, "--listen", "0.0.0.0:8000", "--data", t.TempDir()).err.await(t, `serving on`)
	}
	sub := startOn(t, far, "sub", "--count", "2", "price>100")
	awaitInterest(t, near)
	events := write(t, "e.jsonl", `{"@id":"a","price":101} {"@id":"b","price":1} {"@id":"c","price":102}`)
	startOn(t, near, "pub", events).exits(t, 0)
	if got := idsIn(t, sub.exits(t, 0).out.String()); got != "a c" {
		t.Errorf("got %s", got)
	}
}

func TestAFaultyPeerIsWrongUsage(t *testing.T) {
	wantIn(t, start(t, "serve", "--data", t.TempDir(), "--peer", "ftp://127.0.0.1").exits(2).err.String(), "--peer: the service's URL must be like")
}
