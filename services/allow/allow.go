// Package allow opens what is shut by default: other web origins, foreign host names, outbound URLs and
// administration from other machines. Its functions ask every <allow> of the configuration in force.
package allow

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// Allow is the service behind the configuration's <allow> tag.
var Allow = core.Service{
	Name:    "allow",
	Doc:     "Allows web origins, host names, outbound URLs and administrators' addresses that are otherwise refused.",
	Example: `<allow origin="https://app.example"/>`,
	Params: core.Params{
		core.String("origin").Repeated().Doc("Web origins whose pages may use the service, such as https://app.example."),
		core.String("host").Repeated().Doc("Names by which a loopback listener may be addressed, such as a proxy's."),
		core.String("url").Repeated().Doc("URLs to which, and below which, the service may connect."),
		core.String("admin").Repeated().Doc("Addresses or CIDR ranges that may administer the service on a listener that is not on loopback."),
	},
	Rules: core.Rules{Multiple: true},
	New:   newList,
}

// list is what one <allow> allows.
type list struct {
	origins, urls []location
	hosts         []string
	admins        []netip.Prefix
}

func newList(s *core.Setup) (any, error) {
	var problems []error
	l := &list{
		origins: readAll(s, "origin", parseOrigin, &problems),
		hosts:   readAll(s, "host", parseHost, &problems),
		urls:    readAll(s, "url", parseLocation, &problems),
		admins:  readAll(s, "admin", parseRange, &problems),
	}
	if len(problems)+len(l.origins)+len(l.hosts)+len(l.urls)+len(l.admins) == 0 {
		return nil, s.Errorf("", "<allow> allows nothing; give it origin, host, url or admin")
	}
	return l, errors.Join(problems...)
}

// readAll reads the values of a parameter, each of which may list several, separated by spaces.
func readAll[T any](s *core.Setup, name string, parse func(string) (T, error), problems *[]error) (all []T) {
	const mostProblems = 20
	for word := range strings.FieldsSeq(strings.Join(s.Strings(name), " ")) {
		if len(*problems) == mostProblems {
			break
		}
		value, err := parse(strings.TrimSuffix(word, ","))
		if err != nil {
			*problems = append(*problems, s.Errorf(name, "cannot allow this %s: %w", name, err))
		}
		all = append(all, value)
	}
	return all
}

func anyList(b *core.Broker, allows func(*list) bool) bool {
	return slices.ContainsFunc(core.FindAll[*list](b), allows)
}

// Origin reports whether pages from a web origin, as the Origin header gives it, may use the service.
func Origin(b *core.Broker, origin string) bool {
	asked, err := parseOrigin(origin)
	return err == nil && anyList(b, func(l *list) bool { return slices.Contains(l.origins, asked) })
}

// Host reports whether the service may be addressed by a name, as the Host header gives it, on any port.
func Host(b *core.Broker, host string) bool {
	asked, err := parseHost(host)
	return err == nil && anyList(b, func(l *list) bool { return slices.Contains(l.hosts, asked) })
}

// URL reports whether the service may connect to a URL: one with the scheme, host and port of an allowed
// one, and a path at or below its path. A caller that follows redirects must ask about each.
func URL(b *core.Broker, url string) bool {
	asked, err := parseLocation(url)
	return err == nil && anyList(b, func(l *list) bool { return slices.ContainsFunc(l.urls, asked.within) })
}

// Admin reports whether a client at the address may administer the service.
func Admin(b *core.Broker, address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return anyList(b, func(l *list) bool {
		return slices.ContainsFunc(l.admins, func(p netip.Prefix) bool { return p.Contains(address) })
	})
}
