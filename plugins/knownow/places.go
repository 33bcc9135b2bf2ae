package knownow

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// place is what kn_to, kn_from or kn_status_to names.
type place struct {
	name    string // a topic, or a URL
	offHost bool
}

// base returns the router's URL as the client knows it.
func (x *exchange) base() string {
	scheme, host := "http://", x.r.Host
	if x.r.TLS != nil || x.r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https://"
	}
	if host == "" {
		host = x.localAddress().String()
	}
	return scheme + host + x.path
}

func (x *exchange) localAddress() netip.AddrPort {
	if address, ok := x.r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
		return netip.AddrPortFrom(address.AddrPort().Addr().Unmap(), address.AddrPort().Port())
	}
	return netip.AddrPort{}
}

// subject returns the place that a parameter names or, without that, the request's path.
func (x *exchange) subject(form wire.Form, parameter string) (place, error) {
	if written := form.Get(parameter); written != "" {
		return x.locate(parameter, written)
	}
	path := strings.TrimPrefix(x.r.URL.Path, x.path)
	if strings.Trim(path, "/") == "" {
		return place{}, missing(parameter)
	}
	name, err := wire.Topic(path)
	return place{name: name}, err
}

func missing(parameter string) error {
	return core.Errorf(core.CodeMissingParameter, "the request needs %s", parameter)
}

func (x *exchange) locate(parameter, written string) (p place, err error) {
	var local bool
	path := written
	if !strings.Contains(written, "://") {
		if below, found := strings.CutPrefix(written, x.path); found && strings.HasPrefix(below, "/") {
			path = below
		}
	} else if path, local, err = x.pathOf(written); err == nil && !local {
		return place{name: written, offHost: true}, nil
	}
	if err == nil {
		p.name, err = wire.Topic(path)
	}
	if err != nil {
		return p, core.Errorf(core.CodeBadValue, "%s: %w", parameter, err)
	}
	return p, nil
}

// pathOf returns the topic's part of a URL, if that is one of this router's.
func (x *exchange) pathOf(written string) (path string, local bool, err error) {
	u, err := url.Parse(written)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return "", false, core.Errorf(core.CodeBadValue, "the value is neither a topic nor an http or https URL")
	case u.User != nil:
		return "", false, core.Errorf(core.CodeBadValue, "a URL must not hold credentials, which others could read in %s", wire.Routes)
	}
	path, under := strings.CutPrefix(u.Path, x.path)
	if !under || path != "" && path[0] != '/' || !x.isOwn(u) {
		return "", false, nil
	}
	if strings.ContainsAny(written, "?#") {
		return "", false, core.Errorf(core.CodeBadValue, "the URL of a topic has no query and no fragment")
	}
	return path, true, nil
}

var machineName = sync.OnceValue(func() string {
	name, _ := os.Hostname() // without one, no URL names it
	return name
})

func (x *exchange) isOwn(u *url.URL) bool {
	names := func(host string) bool {
		return strings.EqualFold(host, u.Host) || strings.EqualFold(host, u.Hostname())
	}
	if strings.EqualFold(u.Host, x.r.Host) || slices.ContainsFunc(x.hostnames, names) {
		return true
	}
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	local := x.localAddress()
	if _, own, _ := net.SplitHostPort(local.String()); port != own {
		return false
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil {
		return address == local.Addr()
	}
	return names((&url.URL{Host: x.r.Host}).Hostname()) || names(machineName()) || names("localhost") && local.Addr().IsLoopback()
}
