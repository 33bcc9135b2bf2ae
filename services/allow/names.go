package allow

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// location is a URL in the form in which two are compared.
type location struct {
	scheme, host, port string
	path               string // decoded, without a final slash
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "ws": "80", "wss": "443"}

// parseLocation keeps the URL out of its errors, since it may hold a password or a token.
func parseLocation(text string) (location, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" || u.Hostname() == "" {
		return location{}, errors.New("it needs a scheme and a host, as in https://app.example")
	}
	if strings.Contains(u.Host, "*") {
		return location{}, errors.New("wildcards are not taken; name each host")
	}
	// Servers differ in how they resolve these, so no comparison of paths could be trusted.
	for segment := range strings.FieldsFuncSeq(u.Path, func(r rune) bool { return r == '/' || r == '\\' || r == ';' }) {
		if segment == ".." {
			return location{}, errors.New(`its path holds ".."`)
		}
	}
	l := location{u.Scheme, foldHost(u.Hostname()), u.Port(), strings.TrimSuffix(u.Path, "/")}
	if l.port == "" {
		l.port = defaultPorts[l.scheme]
	}
	return l, nil
}

func (l location) within(outer location) bool {
	return l.scheme == outer.scheme && l.host == outer.host && l.port == outer.port &&
		strings.HasPrefix(l.path+"/", outer.path+"/")
}

func parseOrigin(text string) (location, error) {
	if text == "*" {
		return location{}, errors.New("wildcards are not taken; name each origin")
	}
	l, err := parseLocation(text)
	if err == nil && l.path != "" {
		err = fmt.Errorf("an origin has no path; leave out %s", core.Quote(l.path))
	}
	return l, err
}

func parseHost(text string) (string, error) {
	u, err := url.Parse("//" + text)
	if err != nil || u.Host != text || u.Hostname() == "" || strings.Contains(text, "*") {
		return "", errors.New("it must be just a name, such as events.example")
	}
	return foldHost(u.Hostname()), nil
}

func foldHost(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

func parseRange(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		address = address.Unmap()
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, fmt.Errorf("%s is neither an address nor a range such as 10.0.0.0/8", core.Quote(text))
	}
	return prefix, nil
}
