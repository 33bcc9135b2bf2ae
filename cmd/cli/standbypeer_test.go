package cli_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func (p partner) awaitPeer(t *testing.T, state string) {
	t.Helper()
	servetest.Await(t, "a peer with "+state, func() bool {
		_, answer := request(t, "POST", p.url+"/v1/messages", "<message><protocol><peers/></protocol></message>")
		return strings.Contains(answer, state)
	})
}

// awaitFilter returns once a peer's filter is in force, which is a moment after it is listed.
func (p partner) awaitFilter(t *testing.T) {
	t.Helper()
	inForce := regexp.MustCompile(`(?m)^espalier_peers_filters\S* 1$`)
	servetest.Await(t, "a peer's filter", func() bool {
		_, metrics := request(t, "GET", p.url+"/metrics", "")
		return inForce.MatchString(metrics)
	})
}

func TestAPromotedStandbyGetsWhatWaitedAtAPeerForItsMaster(t *testing.T) {
	t.Parallel()
	a, b := partners(t, "")
	master := a.serveAs("master")
	a.do(0, "admin", "subscribe", "q", "orders")
	b.serveAs("standby")
	address := servetest.ReservedAddress(t)
	peer := partner{t: t, url: "http://" + address}
	start(t, "serve", "--listen", address, "--data", t.TempDir(), "--peer", a.url, "--peer", b.url).err.await(t, `serving on`)
	peer.awaitFilter(t)
	peer.do(0, "admin", "subscribe", "q", "replies")
	a.awaitFilter(t)
	peer.do(0, "pub", "--topic", "orders", "@id=before", "a=1")
	a.do(0, "pub", "--topic", "replies", "@id=before", "a=1")
	peer.awaitPeer(t, `waiting="0"`)
	a.awaitPeer(t, `waiting="0"`)

	master.stop()
	peer.do(0, "pub", "--topic", "orders", "@id=waited", "a=1")
	b.do(0, "admin", "promote")
	b.do(0, "pub", "--topic", "replies", "@id=after", "a=1")
	b.awaitPeer(t, `waiting="0"`)
	peer.wantQueued(t, "before gap after")
	peer.awaitPeer(t, `reachable="true" distance="1" filters="1" waiting="0"`)
	b.wantQueued(t, "before gap waited")
}
