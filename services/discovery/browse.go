package discovery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pion/mdns/v2"

	"github.com/espalier-pubsub/espalier/core"
)

// The question is repeated each second, so these waits outlast the loss of one packet and of two.
const (
	browseTime  = 1500 * time.Millisecond
	resolveTime = 2500 * time.Millisecond
)

const mostServices = 1024

// Resolve returns the URL of the first master of that name to answer, on any interface. It gives up after two
// and a half seconds, and remembers nothing between calls.
func Resolve(ctx context.Context, name string) (url string, err error) {
	if err := checkWord("name", name); err != nil {
		return "", err
	}
	on, err := usableLinks(nil)
	if err != nil {
		return "", err
	}
	wanted := func(a Announcement) bool { return a.IsMasterOf(name) }
	found, err := ask(ctx, on, resolveTime, wanted)
	if i := slices.IndexFunc(found, wanted); i >= 0 {
		return found[i].URL, nil
	}
	if err != nil {
		return "", err
	}
	return "", core.Errorf(core.CodeUnavailable, "no master named %s answered on %s; %s", core.Quote(name), on, whoAnswered(found))
}

func whoAnswered(found []Announcement) string {
	if len(found) == 0 {
		return "nor did any other service (is discovery selected, and UDP port 5353 open?)"
	}
	const mostNamed = 10
	var names []string
	for _, a := range found[:min(len(found), mostNamed)] {
		names = append(names, a.Name+" ("+a.Role+")")
	}
	if len(found) > mostNamed {
		names = append(names, "and more")
	}
	return "these did: " + strings.Join(names, ", ")
}

// Browse returns the services that answer within a second and a half, ordered by name and node. It asks on the
// named network interfaces, or on all. If ctx ends first, or more than 1,024 answer, it returns those that it
// has, and an error.
func Browse(ctx context.Context, interfaces ...string) ([]Announcement, error) {
	on, err := usableLinks(interfaces)
	if err != nil {
		return nil, err
	}
	return ask(ctx, on, browseTime, nil)
}

// ask gathers answers for a time, or until one is enough. It keeps off mDNS's own port, which makes it a
// one-shot querier (RFC 6762, section 5.1): it is answered directly and hears nothing else.
func ask(ctx context.Context, on links, wait time.Duration, enough func(Announcement) bool) ([]Announcement, error) {
	asker, err := openEndpoint(ctx, ":0", on)
	if err != nil {
		return nil, err
	}
	defer asker.Close()
	asking, stop := context.WithTimeout(ctx, wait)
	defer stop()
	var heard roll
	asker.OnServiceDiscovered(func(answer mdns.ServiceEvent) {
		if a, ok := announcementOf(answer); ok && (!heard.add(a) || enough != nil && enough(a)) {
			stop()
		}
	})
	if err := asker.Browse(asking, serviceType); err != nil {
		return nil, core.Errorf(core.CodeUnavailable, "cannot ask on %s: %w", on, err)
	}
	<-asking.Done()
	found, err := heard.list()
	return found, cmp.Or(err, context.Cause(ctx))
}

// roll is the services that have answered. It is safe for concurrent use.
type roll struct {
	mu         sync.Mutex
	byNode     map[string]Announcement
	overflowed bool
}

// add reports whether there was room.
func (r *roll) add(a Announcement) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier, known := r.byNode[a.Node]
	if !known && len(r.byNode) == mostServices {
		r.overflowed = true
		return false
	}
	// A service on this machine answers on every interface; its other addresses can be passed on.
	if known && strings.Contains(a.URL, "://127.") {
		a.URL = earlier.URL
	}
	if r.byNode == nil {
		r.byNode = map[string]Announcement{}
	}
	r.byNode[a.Node] = a
	return true
}

func (r *roll) list() (found []Announcement, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.overflowed {
		err = core.Errorf(core.CodeOverflow, "more than %d services answered, and the rest were not heard", mostServices)
	}
	return slices.SortedFunc(maps.Values(r.byNode), func(a, b Announcement) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Node, b.Node))
	}), err
}
