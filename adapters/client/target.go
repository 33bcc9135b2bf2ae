package client

import (
	"context"
	"net/url"
	"strings"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
)

// Resolver returns the http or https URL at which the service of a name is now.
type Resolver = func(ctx context.Context, name string) (url string, err error)

const nameScheme = "name"

// Target is a service as a user gives it: by an http or https URL, or as name://NAME.
type Target struct {
	url     *url.URL
	resolve Resolver
}

// ParseTarget reads a service's URL. Only a name needs the resolver. The text is kept out of the error, since it
// may hold a password.
func ParseTarget(text string, resolve Resolver) (Target, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" && u.Scheme != nameScheme:
		return Target{}, core.Errorf(core.CodeBadValue, "the service's URL must be like http://127.0.0.1:8000, https://events.example or name://BROKER")
	case u.Scheme != nameScheme:
	case u.Host != u.Hostname() || strings.Trim(u.Path, "/") != "":
		return Target{}, core.Errorf(core.CodeBadValue, "a name:// URL has no port and no path; the service says where it is")
	case resolve == nil:
		return Target{}, core.Errorf(core.CodeBadValue, "a name:// URL needs a resolver, as in espalier.Dialer{Resolve: discovery.Resolve}")
	}
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), wire.Path), ""
	return Target{u, resolve}, nil
}

// String names the service in messages, without credentials.
func (t Target) String() string { return t.url.Scheme + "://" + t.url.Host }

// Locate returns the http or https URL of one of the service's paths, with the credentials that the user gave.
// Each call looks a name up anew.
func (t Target) Locate(ctx context.Context, path string) (*url.URL, error) {
	located := *t.url
	if located.Scheme == nameScheme {
		text, err := t.resolve(ctx, located.Host)
		if err != nil {
			return nil, err
		}
		found, err := ParseTarget(text, nil)
		if err != nil {
			return nil, core.Errorf(core.CodeBadValue, "the resolver gave no http or https URL for %s", core.Quote(located.Host))
		}
		located.Scheme, located.Host, located.Path = found.url.Scheme, found.url.Host, found.url.Path
	}
	located.Path += path
	return &located, nil
}
