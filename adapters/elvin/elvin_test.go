package elvin

import (
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
)

func field(name string, v core.Value) core.Field { return core.Field{Name: name, Value: v} }

func TestDriver(t *testing.T) { linktest.TestDriver(t, startRouter(t, &router{}).far()) }

func TestFlat(t *testing.T) {
	r := startRouter(t, &router{})
	linktest.TestFlat(t, r.far(), nativeOf(r.address))
}

func TestTheRoutersLimitsAreKept(t *testing.T) {
	f := startRouter(t, &router{options: []core.Field{
		field("Attribute.Max-Count", core.IntValue(8)), field("router.attribute.string.max-length", core.IntValue(1024)),
		field("Attribute.Name.Max-Length", core.IntValue(64)), field("Attribute.Opaque.Max-Length", core.IntValue(100)), field("Packet.Max-Length", core.IntValue(2000)),
	}}).far()
	n, s := f.Start(t, f.Dispatcher()), f.Start(t, f.Dispatcher()).Subscribe(`<filter/>`)
	long := strings.Repeat("x", 1000)
	for event, says := range map[string]string{
		`{"a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1,"h":1}`: "Attribute.Max-Count of 8",
		`{"s":"` + long + long + `"}`:                       `"s" is over the connection's Attribute.String.Max-Length`,
		`{"` + long + `":1}`:                                "Attribute.Name.Max-Length",
		`{"@body":"` + long + `"}`:                          "Attribute.Opaque.Max-Length",
		`{"s":"` + long + `","t":"` + long + `"}`:           "Packet.Max-Length",
	} {
		ct.Refused(t, n.TryPublish(event), core.CodeTooLarge, says)
	}
	n.Publish(`{"@id":"fits","s":"` + long + `"}`)
	linktest.Expect(t, s, "fits")
}

func TestARouterThatWillNotSendEverything(t *testing.T) {
	r := startRouter(t, &router{strict: true})
	f := r.far()
	n := f.Start(t, f.Dispatcher())
	_, err := n.TrySubscribe(`<filter/>`)
	ct.Refused(t, err, core.CodeUnavailable, "Expression is trivial", "the parameter everything")
	narrow := n.Subscribe(`<require>n</require>`)

	all := f.Start(t, f.With("everything", "require(Group)").Dispatcher()).Subscribe(`<filter/>`)
	nativeOf(r.address)(t).Publish(field("Group", core.StringValue("chat")))
	n.Publish(`{"@id":"ours","n":1}`)
	ct.Equal(t, linktest.NextEvent(t, all).Get("Group").String(), "chat")
	linktest.Expect(t, all, "ours")
	linktest.Expect(t, narrow, "ours")
}

func TestRemoteIsInElvinsLanguage(t *testing.T) {
	f := startRouter(t, &router{}).far()
	s := f.Start(t, f.With("remote", `n >= 6`).Bridge("in")).Subscribe(`<filter/>`)
	f.Start(t, f.Dispatcher()).Publish(`{"@id":"a","n":5} {"@id":"b","n":6}`)
	linktest.Expect(t, s, "b")

	bad := linktest.Start(t, f.With("remote", `n ~ 5`).Bridge("in"), linktest.Components(Driver)...)
	ct.Says(t, bad.Log.String(), "the link is down", "Parse error at  ~ 5", "error 2101")
}

func TestWhatARouterMaySayUnasked(t *testing.T) {
	r := startRouter(t, &router{})
	n := r.far().Start(t, r.far().Dispatcher())
	s := n.Subscribe(`<filter/>`)

	r.broadcast(newFrame(testConn).sealed())
	n.Await("a ConfConn", func() bool { return r.count(confConn) == 1 })

	r.broadcast(newFrame(dropWarn).sealed())
	ct.Says(t, linktest.Next(t, s).Reason, "dropped notifications")

	r.broadcast(newFrame(notifyDeliver).word(1).text("a").word(9).sealed())
	r.broadcast(newFrame(notifyDeliver).word(1).text("a").word(typeOpaque).text(strings.Repeat("x", largestPacket)).sealed())
	r.broadcast(newFrame(notifyDeliver).attributes([]core.Field{field("espalier.id", core.StringValue("good"))}).word(0).word(0).sealed())
	linktest.Expect(t, s, "good")
	ct.Equal(t, n.Metric("link_refused_total"), 2)

	r.broadcast(newFrame(disconn).word(2).text("elvin://127.0.0.1:1").sealed())
	n.AwaitLog("sends its clients to")
	n.AwaitUp()
	n.Close()
	ct.Equal(t, r.count(disconnRqst), 1)
}

func TestASilentRouterIsGivenUp(t *testing.T) {
	r := startRouter(t, &router{})
	f := r.far().With("timeout", "500ms")
	n := f.Start(t, f.Dispatcher())
	r.locked(func() { r.mute = true })
	n.AwaitLog("did not answer")
	r.locked(func() { r.mute = false })
	n.AwaitUp()
}
