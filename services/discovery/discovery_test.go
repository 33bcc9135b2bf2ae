package discovery_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/netnstest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/discovery"
)

// Every test that starts the service or asks for one begins with netnstest.Enter. cmd/cli has those between two hosts.

func configuration(address, parameters string) string {
	return `<listen address="` + address + `"/><services><service use="discovery" ` + parameters + `/></services>`
}

func start(t *testing.T, body string, extra ...core.Component) (*ct.Rig, *discovery.Announcer) {
	t.Helper()
	rig := ct.Start(t, body, append(extra, httpapi.Listen, discovery.Discovery)...)
	service, _ := core.Find[*discovery.Announcer](rig.Broker())
	return rig, service
}

func announced(t *testing.T, address, parameters string) (*ct.Rig, *discovery.Announcer) {
	t.Helper()
	rig, service := start(t, configuration(address, parameters))
	servetest.Await(t, "the announcement", func() bool { return strings.Contains(rig.Log.String(), "announced") })
	return rig, service
}

func resolve(t *testing.T, name string) string {
	t.Helper()
	url, err := discovery.Resolve(t.Context(), name)
	ct.Must(t, err)
	return url
}

func listed(t *testing.T, browse func(context.Context) ([]discovery.Announcement, error)) string {
	t.Helper()
	found, err := browse(t.Context())
	ct.Must(t, err)
	var lines []string
	for _, a := range found {
		lines = append(lines, a.Name+" "+a.Role+" "+a.URL)
	}
	return strings.Join(lines, ", ")
}

func on(interfaces ...string) func(context.Context) ([]discovery.Announcement, error) {
	return func(ctx context.Context) ([]discovery.Announcement, error) {
		return discovery.Browse(ctx, interfaces...)
	}
}

// passTimeUntil lets the service look at its interfaces again and again.
func passTimeUntil(t *testing.T, rig *ct.Rig, what string, holds func() bool) {
	t.Helper()
	servetest.Await(t, what, func() bool {
		rig.Clock.Advance(time.Second)
		return holds()
	})
}

func TestANameResolvesToItsMasterAndFollowsAPromotion(t *testing.T) {
	if _, inside := netnstest.Enter(t); !inside {
		return
	}
	master, first := announced(t, "192.0.2.1:8001", `name="Orders"`)
	_, standby := announced(t, "192.0.2.1:8002", `name="orders" role="Standby"`)
	announced(t, "192.0.2.1:8003", ``)
	ct.Equal(t, resolve(t, "ORDERS"), "http://192.0.2.1:8001")
	ct.Equal(t, resolve(t, "broker"), "http://192.0.2.1:8003")
	ct.Equal(t, listed(t, standby.Browse), "BROKER master http://192.0.2.1:8003, Orders master http://192.0.2.1:8001")
	ct.Equal(t, strings.Contains(master.Log.String(), "another master"), false)

	ct.Must(t, first.SetRole("retired"))
	_, err := discovery.Resolve(t.Context(), "orders")
	ct.Refused(t, err, core.CodeUnavailable, `no master named "orders" answered on lo, eth0`, "BROKER (master), Orders (retired), orders (standby)")
	ct.Refused(t, standby.SetRole("new master"), core.CodeBadValue, `the role "new master"`)
	ct.Must(t, standby.SetRole(discovery.Master))
	ct.Equal(t, resolve(t, "orders"), "http://192.0.2.1:8002")
}

func TestAComponentChoosesTheRoleBeforeAnythingIsAnnounced(t *testing.T) {
	if _, inside := netnstest.Enter(t); !inside {
		return
	}
	follower := core.Service{Name: "follower", Rules: core.Rules{Needs: []string{"discovery"}}, New: func(s *core.Setup) (any, error) {
		service, _ := core.Find[*discovery.Announcer](s)
		s.OnStart(func(ctx context.Context) error {
			found, err := service.Browse(ctx)
			if err != nil || len(found) != 1 || !found[0].IsMasterOf("broker") {
				return fmt.Errorf("found %v: %w", found, err)
			}
			return service.SetRole("standby")
		})
		return struct{}{}, nil
	}}
	announced(t, "192.0.2.1:8001", ``)
	rig, _ := start(t, configuration("192.0.2.1:8002", `/><service use="follower"`), follower)
	servetest.Await(t, "the announcement", func() bool { return strings.Contains(rig.Log.String(), "announced") })
	ct.Says(t, rig.Log.String(), "name=BROKER role=standby")
}

func TestASecondMasterOfANameSaysSo(t *testing.T) {
	if _, inside := netnstest.Enter(t); !inside {
		return
	}
	announced(t, "192.0.2.1:8001", `name="twin"`)
	second, _ := announced(t, "192.0.2.1:8002", `name="TWIN"`)
	servetest.Await(t, "the warning", func() bool { return strings.Contains(second.Log.String(), "another master has this name") })
	ct.Says(t, second.Log.String(), "other=http://192.0.2.1:8001")
	ct.Equal(t, strings.Contains(second.Log.String(), "8002"), false)
}

func TestAServiceIsAnnouncedOnlyWhereItCanBeReached(t *testing.T) {
	host, inside := netnstest.Enter(t)
	if !inside {
		return
	}
	host.Join(netnstest.NewHost(t), "eth1", "198.51.100")
	host.IP("address add 192.0.2.9/24 dev eth0")
	local, _ := announced(t, "127.0.0.1:8001", `name="a"`)
	announced(t, "192.0.2.9:8002", `name="b"`)
	announced(t, "0.0.0.0:8003", `name="c"`)
	announced(t, ":8004", `name="d" interface="eth1"`)
	start(t, `<listen address="127.0.0.1:8005"/>`+configuration("198.51.100.1:8006", `name="e"`))
	ct.Says(t, local.Log.String(), "to this machine only")
	ct.Equal(t, listed(t, on("lo")), "a master http://127.0.0.1:8001, c master http://127.0.0.1:8003")
	ct.Equal(t, listed(t, on("eth0")), "b master http://192.0.2.9:8002, c master http://192.0.2.1:8003")
	ct.Equal(t, listed(t, on("eth1")), "c master http://198.51.100.1:8003, d master http://198.51.100.1:8004, e master http://198.51.100.1:8006")
}

func TestAnAddressThatComesLateIsAnnounced(t *testing.T) {
	host, inside := netnstest.Enter(t)
	if !inside {
		return
	}
	host.IP("address flush dev eth0")
	rig, service := start(t, configuration("0.0.0.0:8001", `interface="eth0"`))
	const fault = "no network interface among eth0 is up"
	status := func() string {
		sections, err := service.Panels()[0].View(&panel.Request{})
		ct.Must(t, err)
		return fmt.Sprint(sections)
	}
	for range 3 {
		rig.Clock.AwaitAlarms(t, 1)
		rig.Clock.Advance(time.Minute)
	}
	ct.Equal(t, strings.Count(rig.Log.String(), fault), 1)
	ct.Says(t, status(), "name://BROKER", fault)
	ct.Equal(t, rig.Metric("discovery_interfaces"), 0)

	host.IP("address add 192.0.2.7/24 dev eth0")
	passTimeUntil(t, rig, "the new address", func() bool { return rig.Metric("discovery_interfaces") == 1 })
	ct.Equal(t, resolve(t, "BROKER"), "http://192.0.2.7:8001")
	ct.Says(t, status(), "Announced on eth0")
}

func TestReconfiguringRenamesRefusesAndRemoves(t *testing.T) {
	if _, inside := netnstest.Enter(t); !inside {
		return
	}
	const address = "192.0.2.1:8001"
	before := goleak.IgnoreCurrent()
	rig, _ := announced(t, address, `name="old"`)
	ct.Must(t, rig.Change(configuration(address, `name="new"`)))
	ct.Refused(t, rig.Change(configuration(address, `interface="eht0"`)), core.CodeUnavailable, "test.xml:2:", `no network interface "eht0"; this machine has lo`)
	ct.Equal(t, resolve(t, "new"), "http://"+address)
	ct.Equal(t, listed(t, on()), "new master http://"+address)

	ct.Must(t, rig.Change(`<listen address="`+address+`"/>`))
	_, err := discovery.Resolve(t.Context(), "new")
	ct.Refused(t, err, core.CodeUnavailable, "nor did any other service")

	taken, err := net.ListenPacket("udp4", ":5353")
	ct.Must(t, err)
	ct.Refused(t, rig.Change(configuration(address, ``)), core.CodeUnavailable, "5353", "address already in use")
	ct.Must(t, taken.Close())
	ct.Must(t, rig.Broker().Close(t.Context()))
	goleak.VerifyNone(t, before)
}

func TestThereMustBeAListener(t *testing.T) {
	if _, inside := netnstest.Enter(t); !inside {
		return
	}
	rig, _ := start(t, ``)
	ct.Refused(t, rig.Change(`<services><service use="discovery"/></services>`), core.CodeUnavailable, "no <listen> to announce")
}

func TestBrowsersAreToldOfComingAndGoing(t *testing.T) {
	if _, inside := netnstest.Enter(t); !inside {
		return
	}
	link, err := net.InterfaceByName("eth0")
	ct.Must(t, err)
	browser, err := net.ListenMulticastUDP("udp4", link, &net.UDPAddr{IP: net.IPv4(224, 0, 0, 251), Port: 5353})
	ct.Must(t, err)
	defer browser.Close()
	ct.Must(t, browser.SetDeadline(time.Now().Add(time.Minute)))
	told := func() string {
		for packet := make([]byte, 9000); ; {
			n, err := browser.Read(packet)
			ct.Must(t, err)
			var m dnsmessage.Message
			if ct.Must(t, m.Unpack(packet[:n])); m.Response {
				return fmt.Sprint(m.Answers[0].Body.(*dnsmessage.PTRResource).PTR, " ", m.Answers[0].Header.TTL)
			}
		}
	}
	rig, _ := announced(t, "192.0.2.1:8001", `role="standby"`)
	instance := "BROKER-" + rig.Broker().Node() + "._espalier._tcp.local."
	ct.Equal(t, told(), instance+" 120")
	rig.Clock.Advance(time.Minute)
	ct.Equal(t, told(), instance+" 120")
	ct.Must(t, rig.Broker().Close(t.Context()))
	ct.Equal(t, told(), instance+" 0")
}

func TestAskingEndsWithItsContext(t *testing.T) {
	if _, inside := netnstest.Enter(t); !inside {
		return
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := discovery.Resolve(ctx, "BROKER")
	ct.Equal(t, err, context.Canceled)
	_, err = discovery.Browse(ctx)
	ct.Equal(t, err, context.Canceled)
	_, err = discovery.Resolve(t.Context(), "a.b")
	ct.Refused(t, err, core.CodeBadValue, `the name "a.b"`)
}

func TestNamesAndRolesMustBePlainWords(t *testing.T) {
	for _, parameter := range []string{`name=""`, `name="a.b"`, `name="my broker"`, `name="-a"`, `name="é"`, `name="` + strings.Repeat("n", 49) + `"`, `role="a=b"`} {
		err := ct.Check(t, `<services><service use="discovery" `+parameter+`/></services>`, discovery.Discovery)
		ct.Refused(t, err, core.CodeBadValue, "test.xml:2:36: the "+parameter[:4], "1 to 48")
	}
}
