package discovery

import (
	"flag"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/pion/mdns/v2"
	"golang.org/x/net/dns/dnsmessage"
	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

func answerOf(a Announcement) mdns.ServiceEvent {
	_, address, _ := strings.Cut(a.URL, "://")
	at := netip.MustParseAddrPort(address)
	return mdns.ServiceEvent{Addr: at.Addr(), Instance: mdns.ServiceInstance{Service: serviceType, Port: at.Port(), Text: a.text()}}
}

func TestEveryValidNameSurvivesAURLAndAnAnswer(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		ct.Must(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.StringMatching(word.String())
		sent := Announcement{
			Name: words.Draw(t, "name"), Role: strings.ToLower(words.Draw(t, "role")), Node: "abcdefghijkl",
			URL: rapid.StringMatching(`https?://192\.0\.2\.[1-9]:[1-9][0-9]{0,3}`).Draw(t, "url"),
		}
		heard, ok := announcementOf(answerOf(sent))
		ct.Equal(t, ok, true)
		ct.Equal(t, heard, sent)
		u, err := url.Parse("name://" + sent.Name)
		ct.Must(t, err)
		ct.Equal(t, u.Hostname(), sent.Name)
	})
}

func TestTheLongestNameFitsALabel(t *testing.T) {
	a := Announcement{Name: "n", Node: ct.Start(t, "").Broker().Node()}
	for len(a.Name) < 100 && word.MatchString(a.Name+"n") {
		a.Name += "n"
	}
	_, err := (&dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(a.instance() + ".local.")}}}).Pack()
	ct.Must(t, err)
}

func TestOddAnswersAreLeftOut(t *testing.T) {
	for what, spoil := range map[string]func(*mdns.ServiceEvent){
		"another type":     func(e *mdns.ServiceEvent) { e.Instance.Service = "_ipp._tcp" },
		"no port":          func(e *mdns.ServiceEvent) { e.Instance.Port = 0 },
		"no IPv4":          func(e *mdns.ServiceEvent) { e.Addr = netip.MustParseAddr("fe80::1") },
		"no text":          func(e *mdns.ServiceEvent) { e.Instance.Text = nil },
		"an escape":        func(e *mdns.ServiceEvent) { e.Instance.Text[0].Value = []byte("a\x1b[2J") },
		"a line end":       func(e *mdns.ServiceEvent) { e.Instance.Text[1].Value = []byte("master\n") },
		"a URL for scheme": func(e *mdns.ServiceEvent) { e.Instance.Text[3].Value = []byte("http://elsewhere.example/#") },
	} {
		answer := answerOf(Announcement{"BROKER", Master, "node", "http://192.0.2.1:8000"})
		spoil(&answer)
		if a, ok := announcementOf(answer); ok {
			t.Errorf("took an answer with %s: %q", what, a)
		}
	}
}

func TestTheRollPrefersRoutableAddressesAndSaysWhenItIsFull(t *testing.T) {
	var r roll
	for _, url := range []string{"http://127.0.0.1:1", "http://192.0.2.1:1", "http://127.0.0.1:1"} {
		r.add(Announcement{Node: "0", URL: url})
	}
	for n := 1; n < mostServices; n++ {
		ct.Equal(t, r.add(Announcement{Node: strconv.Itoa(n)}), true)
	}
	found, err := r.list()
	ct.Must(t, err)
	ct.Equal(t, found[0].URL, "http://192.0.2.1:1")
	ct.Equal(t, r.add(Announcement{Node: "more"}), false)
	found, err = r.list()
	ct.Equal(t, len(found), mostServices)
	ct.Refused(t, err, core.CodeOverflow, "more than 1024")
}
