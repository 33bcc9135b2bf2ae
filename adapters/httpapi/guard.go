package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/allow"
	"github.com/espalier-pubsub/espalier/services/web"
)

// guard keeps web pages away from a service that trusts whoever can reach it. It answers the requests that
// it refuses, and CORS preflights.
func (l *Listener) guard(x *exchange, r *http.Request) (answered bool) {
	// A page can point its own name at 127.0.0.1, and is then of the same origin.
	if l.loopback && !namesLoopback(r.Host) && !allow.Host(l.broker, r.Host) {
		x.fail(core.Errorf(core.CodeDenied, "the host name %s is not allowed (<allow host>)", core.Quote(r.Host)))
		return true
	}
	origin, foreign := foreignOrigin(r)
	if !foreign {
		return false
	}
	header := x.Header()
	header.Add("Vary", "Origin")
	if !allow.Origin(l.broker, origin) {
		x.fail(core.Errorf(core.CodeDenied, "the web origin %s is not allowed (<allow origin>)", core.Quote(origin)))
		return true
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Allow-Credentials", "true")
	header.Set("Access-Control-Expose-Headers", "Retry-After, WWW-Authenticate")
	method := r.Header.Get("Access-Control-Request-Method")
	if r.Method != http.MethodOptions || method == "" {
		return false
	}
	header.Set("Access-Control-Allow-Methods", method)
	header.Set("Access-Control-Allow-Headers", strings.Join(r.Header["Access-Control-Request-Headers"], ", "))
	header.Set("Access-Control-Max-Age", "600")
	x.WriteHeader(http.StatusNoContent)
	return true
}

func namesLoopback(host string) bool {
	name := strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback()
	}
	return name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// foreignOrigin returns the origin of the page that made a request, if that is not one of the service's own.
func foreignOrigin(r *http.Request) (origin string, foreign bool) {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	switch {
	case site == "same-origin": // the browser knows better than a proxy's Host header
		return "", false
	case origin != "":
		_, host, _ := strings.Cut(origin, "://")
		return origin, site != "" || !strings.EqualFold(host, r.Host)
	case site == "" || site == "none" || r.Header.Get("Sec-Fetch-Dest") == "document": // a program, or a link followed
		return "", false
	}
	// Images, scripts and frames are fetched with no Origin.
	if page, err := url.Parse(r.Referer()); err == nil && page.Host != "" {
		return page.Scheme + "://" + page.Host, true
	}
	return "null", true
}

// restricts reports whether a client may be on another machine, and is not allowed to administer by its address.
func (l *Listener) restricts(r *http.Request) bool {
	if l.loopback && !web.Proxied(r) {
		return false
	}
	remote, err := netip.ParseAddrPort(r.RemoteAddr)
	return err != nil || !allow.Admin(l.broker, remote.Addr())
}
