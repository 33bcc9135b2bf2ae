package discovery

import (
	"cmp"
	"net/netip"
	"regexp"
	"strings"

	"github.com/pion/mdns/v2"

	"github.com/espalier-pubsub/espalier/core"
)

// serviceType is what DNS-SD browsers know an Espalier service by.
const serviceType = "_espalier._tcp"

// Master is the role of the service that a name resolves to. Other roles mean what their users agree on.
const Master = "master"

// Announcement is what a service says of itself.
type Announcement struct {
	Name string // several services may share one; compared without regard to case
	Role string // in lower case
	Node string // as [core.Broker.Node]: tells apart services, and runs of one
	URL  string
}

// IsMasterOf reports whether a name resolves to this service.
func (a Announcement) IsMasterOf(name string) bool {
	return a.Role == Master && strings.EqualFold(a.Name, name)
}

// A word fits the host of a URL and, with a node after it, one DNS label.
var word = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,47}$`)

func checkWord(what, text string) error {
	if !word.MatchString(text) {
		return core.Errorf(core.CodeBadValue, "the %s %s must be 1 to 48 of A-Z, a-z, 0-9, - and _, and begin with a letter or a digit", what, core.Quote(text))
	}
	return nil
}

// instance has the node in it, so that no two services ever claim the same records.
func (a Announcement) instance() string { return a.Name + "-" + a.Node }

// host is not the machine's own name, which belongs to its own responder.
func (a Announcement) host() string { return "espalier-" + a.Node + ".local" }

func (a Announcement) text() []mdns.TXTEntry {
	scheme, _, _ := strings.Cut(a.URL, "://")
	return []mdns.TXTEntry{
		mdns.NewTXTString("name", a.Name), mdns.NewTXTString("role", a.Role),
		mdns.NewTXTString("node", a.Node), mdns.NewTXTString("scheme", scheme),
	}
}

// announcementOf reads an answer. Anyone on the link may have sent it, so only plain words are let through.
func announcementOf(answer mdns.ServiceEvent) (a Announcement, ok bool) {
	text := map[string]string{}
	for _, entry := range answer.Instance.Text {
		key := strings.ToLower(entry.Key)
		text[key] = cmp.Or(text[key], string(entry.Value))
	}
	a = Announcement{
		Name: text["name"], Role: strings.ToLower(text["role"]), Node: text["node"],
		URL: text["scheme"] + "://" + netip.AddrPortFrom(answer.Addr, answer.Instance.Port).String(),
	}
	return a, strings.EqualFold(answer.Instance.Service, serviceType) && answer.Addr.Is4() && answer.Instance.Port != 0 &&
		word.MatchString(a.Name) && word.MatchString(a.Role) && word.MatchString(a.Node) &&
		(text["scheme"] == "http" || text["scheme"] == "https")
}
