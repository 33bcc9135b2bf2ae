package webhook

import (
	"net/http"
	"net/url"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/allow"
)

// Client returns an HTTP client that sends only to the URLs that the configuration allows at that moment,
// redirects included. It uses no proxy. Call its CloseIdleConnections when it is no longer needed.
func Client(broker *core.Broker) *http.Client {
	return &http.Client{Transport: guarded{broker, &http.Transport{ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 64 << 10}}}
}

type guarded struct {
	broker *core.Broker
	*http.Transport
}

func (g guarded) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := checkAllowed(g.broker, r.URL); err != nil {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, err
	}
	return g.Transport.RoundTrip(r)
}

func checkAllowed(broker *core.Broker, target *url.URL) error {
	if allow.URL(broker, target.String()) {
		return nil
	}
	return core.Errorf(core.CodeDenied, "the service may not connect to %s: its configuration has no <allow url> for that", core.Quote(shown(target)))
}

// shown leaves out the parts of a URL that often hold a secret.
func shown(target *url.URL) string {
	return (&url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path}).String()
}
