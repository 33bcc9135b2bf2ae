package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/pemfile"
)

// Endpoint is the other broker, and how to be known to it.
type Endpoint struct {
	URL            *url.URL // with a port, and without credentials
	User, Password string
	TLS            *tls.Config // nil for a connection in the clear
	// Session, if set, is the name under which the broker should keep the link's filters and messages while it is away.
	Session  string
	Receives bool          // false for a link that only sends
	Retained bool          // the link takes messages that are [Message.Retained]
	Timeout  time.Duration // for one exchange; a connection that is silent for about twice as long should fail
}

// Connect opens a TCP connection to the broker, with TLS if that is asked for.
func (e Endpoint) Connect(ctx context.Context) (net.Conn, error) {
	if e.TLS != nil {
		return (&tls.Dialer{Config: e.TLS}).DialContext(ctx, "tcp", e.URL.Host)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", e.URL.Host)
}

var endpointParams = core.Params{
	core.String("url").Required().Doc("The other broker. The scheme chooses the protocol, and whether it runs over TLS."),
	core.String("user").Doc("The name to log in with, if the URL has none."),
	core.String("password").Secret().Doc("The password, if the URL has none."),
	core.String("ca").Doc("A PEM file of the authorities that may vouch for the broker, in place of the system's."),
	core.String("cert").Doc("A PEM file of the certificate to show to the broker."),
	core.String("key").Doc("A PEM file of that certificate's private key."),
	core.Bool("retained").Default("false").Doc("Takes the retained messages that the broker replays to a new subscriber, each with the attribute @retained."),
	core.Duration("timeout").Default("10s").Positive().Doc("How long the broker may take to answer before the connection counts as lost."),
}

// parseURL finds the driver for the parameter url. Its errors leave the URL out, since it may hold a password.
func parseURL(args *core.Args, drivers []Driver) (*url.URL, Driver, error) {
	written := args.String("url")
	if complete := drivers[0].CompleteURL; complete != nil {
		written = complete(written)
	}
	u, err := url.Parse(written)
	if err == nil && u.Opaque != "" { // as in tcp:host:port
		u, err = url.Parse(u.Scheme + "://" + u.Opaque)
	}
	if err != nil || !wellFormed(u) {
		return nil, Driver{}, args.Errorf("url", "url must have the form %s, with any reserved character of a password written as %%XX", drivers[0].ExampleURL)
	}
	var known []string
	for _, d := range drivers {
		for _, schemes := range []map[string]int{d.Schemes, d.TLSSchemes} {
			if port, ok := schemes[u.Scheme]; ok {
				if u.Port() == "" {
					u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(port))
				}
				return u, d, nil
			}
			known = slices.AppendSeq(known, maps.Keys(schemes))
		}
	}
	slices.Sort(known)
	return nil, Driver{}, args.Errorf("url", "the scheme of url must be one of %s, not %s", strings.Join(known, ", "), core.Quote(u.Scheme))
}

// wellFormed also refuses what a password with a bare / ? or # would become, since the rest of the URL is shown.
func wellFormed(u *url.URL) bool {
	_, portErr := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16)
	return portErr == nil && u.Hostname() != "" && u.RawQuery == "" && u.Fragment == "" && !strings.Contains(u.EscapedPath(), "@")
}

func readEndpoint(s *core.Setup, drivers []Driver) (Endpoint, Driver, error) {
	u, driver, err := parseURL(s.Args, drivers)
	if err != nil {
		return Endpoint{}, driver, err
	}
	e := Endpoint{URL: u, User: s.String("user"), Password: s.String("password"), Timeout: s.Duration("timeout")}
	e.Retained = !driver.Upstream && s.Bool("retained")
	if u.User != nil {
		password, has := u.User.Password()
		if s.Has("user") || has && s.Has("password") {
			return e, driver, s.Errorf("url", "credentials are given both in url and beside it")
		}
		if e.User, u.User = u.User.Username(), nil; has {
			e.Password = password
		}
	}
	if _, secure := driver.TLSSchemes[u.Scheme]; secure {
		e.TLS, err = ReadTLS(s, u.Hostname())
		return e, driver, err
	}
	for _, name := range []string{"ca", "cert", "key"} {
		if s.Has(name) {
			return e, driver, s.Errorf(name, "%s is for TLS, and the scheme %s is in the clear", name, u.Scheme)
		}
	}
	return e, driver, nil
}

// ReadTLS returns the settings for connecting to a host that the parameters ca, cert and key give.
func ReadTLS(s *core.Setup, host string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	if s.Has("ca") {
		path, authorities, err := s.ReadFile("ca")
		if err != nil {
			return nil, err
		}
		if config.RootCAs, err = pemfile.Authorities(path, authorities); err != nil {
			return nil, s.Errorf("ca", "%w", err)
		}
	}
	if s.Has("cert") != s.Has("key") {
		return nil, s.Errorf("", "cert and key must be given together")
	}
	if s.Has("cert") {
		certPath, cert, certErr := s.ReadFile("cert")
		keyPath, key, keyErr := s.ReadFile("key")
		if err := errors.Join(certErr, keyErr); err != nil {
			return nil, err
		}
		pair, err := pemfile.Pair(certPath, cert, keyPath, key)
		if err != nil {
			return nil, s.Errorf("cert", "%w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
