package siena

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
)

func TestDriver(t *testing.T) { linktest.TestDriver(t, startServer(t).far()) }

func TestFlat(t *testing.T) {
	s := startServer(t)
	linktest.TestFlat(t, s.far(), nativeOf(s.address))
}

func TestAServerThatHasForgottenTheLinkIsFoundOut(t *testing.T) {
	s := startServer(t)
	f := s.far().With("timeout", "1s")
	n := f.Start(t, f.Dispatcher())
	all := n.Subscribe(`<filter/>`)
	s.Kill()
	ct.Must(t, s.Start())
	linktest.Expect(t, all, "gap")
	n.AwaitMetric("link_up", 0)
	n.AwaitUp()
	f.Start(t, f.Dispatcher()).Publish(`{"@id":"after"}`)
	linktest.Expect(t, all, "after")
}

func TestAnEventOverSienasPacketIsRefused(t *testing.T) {
	f := startServer(t).far()
	n, s := f.Start(t, f.Dispatcher()), f.Start(t, f.Dispatcher()).Subscribe(`<filter/>`)
	ct.Refused(t, n.TryPublish(`{"s":"`+strings.Repeat("é", 9000)+`"}`), core.CodeTooLarge, "65536")
	n.Publish(`{"@id":"fits","s":"` + strings.Repeat("e", 64000) + `"}`)
	linktest.Expect(t, s, "fits")
}

func TestRemoteIsInSienasLanguage(t *testing.T) {
	s := startServer(t)
	f := s.far()
	n := f.Start(t, f.With("remote", `filter{ n >5} filter{ s any}`, "local", "/in").Bridge("in"))
	in := n.Subscribe(`<topic>/in/**</topic>`)
	f.Start(t, f.Dispatcher()).Publish(`{"@id":"a","n":5} {"@id":"b","n":6} {"@id":"c","s":"","@topic":"/t"}`)
	linktest.Expect(t, in, "b c")

	err := ct.Check(t, f.With("remote", `filter{ n ~5}`).Bridge("in"), linktest.Components(Driver)...)
	ct.Refused(t, err, core.CodeBadValue, "at byte 11", "Siena's filters look like")
}

func TestOnlyTheServerCanDeliver(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	ct.Must(t, err)
	callback := free.Addr().String()
	free.Close()
	f := startServer(t).far()
	n := f.Start(t, f.With("callback", callback).Dispatcher())
	s := n.Subscribe(`<filter/>`)
	silent, err := net.Dial("tcp", callback)
	ct.Must(t, err)
	defer silent.Close()
	for _, stray := range []string{`senp{version=1 method="PUB" ttl=29 to="another"} event{ n=1}`, "GET / HTTP/1.0\r\n\r\n", ""} {
		ct.Must(t, sendTo(callback, []byte(stray)))
	}
	f.Start(t, f.Dispatcher()).Publish(`{"@id":"real"}`)
	linktest.Expect(t, s, "real")
	ct.Equal(t, n.Metric("link_received_total"), 1)
}

func TestBadParameters(t *testing.T) {
	for attributes, says := range map[string]string{
		`url="siena://me@127.0.0.1"`: "no user or password", `url="siena://127.0.0.1/x"`: "only a host and a port",
		`url="tcp:127.0.0.1:1" session="s"`: "no sessions", `url="tcp:127.0.0.1:1" callback="0.0.0.0:1936"`: "that the server can reach",
	} {
		err := ct.Check(t, `<services><service use="bridge" direction="in" `+attributes+`/></services>`, linktest.Components(Driver)...)
		ct.Refused(t, err, core.CodeBadValue, says)
	}
}

func TestSpareFiltersAreBounded(t *testing.T) {
	in := interest{wanted: map[string]*wantedFilter{}, spare: map[string]filter{}}
	steady := []filter{{{"n", "=", core.IntValue(1 << 20)}}}
	in.add(steady)
	var subscribed []filter
	for i := range mostSpare + 1 {
		wide := []filter{{{"n", ">=", core.IntValue(int64(i))}}}
		in.add(wide)
		subscribe, withdraw := in.remove(wide)
		ct.Equal(t, len(withdraw), 0)
		subscribed = append(subscribed, subscribe...)
	}
	ct.Equal(t, fmt.Sprint(subscribed, len(in.spare)), "[filter{}] 1")
	_, withdraw := in.remove(steady)
	ct.Equal(t, len(withdraw), 2)
}
