package auth

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// Authenticator is a service that knows users of its own, such as a directory or a single sign-on. It is asked
// about every request, with or without credentials, so it should remember its answers. It must be safe for
// concurrent use.
type Authenticator interface {
	// Authenticate returns who a client is, or the zero Principal to leave that to the next authenticator and
	// at last the files. An error refuses the client, who is not shown its text. One with [core.CodeUnavailable]
	// says that there is no answer now, and leaves connections open.
	Authenticate(ctx context.Context, c Credentials) (core.Principal, error)
}

// Credentials are what a client has shown. Printing or logging them shows no secret.
type Credentials struct {
	User, Password string
	Token          string
	Certificate    *x509.Certificate // verified by the listener
	Header         http.Header       // of the request; nil for <authenticate>
	Address        string
}

// String names the user alone.
func (c Credentials) String() string { return "the credentials of " + core.Quote(c.User) }

// GoString is [Credentials.String].
func (c Credentials) GoString() string { return c.String() }

// LogValue is [Credentials.String].
func (c Credentials) LogValue() slog.Value { return slog.StringValue(c.String()) }

// Admit implements web.Gatekeeper.
func (s *service) Admit(r *http.Request, session *core.Session) error {
	c := Credentials{Token: takeAccessToken(r.URL), Header: r.Header, Address: r.RemoteAddr}
	if c.Token != "" {
		r.RequestURI = r.URL.RequestURI()
	}
	// A token in the query goes first, since a browser adds the password that it remembers by itself.
	if scheme, value, _ := strings.Cut(r.Header.Get("Authorization"), " "); c.Token == "" && strings.EqualFold(scheme, "Bearer") {
		c.Token = strings.TrimSpace(value)
	} else if c.Token == "" {
		c.User, c.Password, _ = r.BasicAuth()
	}
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		c.Certificate = r.TLS.VerifiedChains[0][0]
	}
	return s.signIn(r.Context(), session, c)
}

// takeAccessToken also removes the parameter, so that no route can log it, forward it or publish it.
func takeAccessToken(u *url.URL) (token string) {
	const name = "access_token="
	if !strings.Contains(u.RawQuery, name) {
		return ""
	}
	var kept strings.Builder
	for rest := u.RawQuery; rest != ""; {
		end := strings.IndexAny(rest, "&;") + 1 // KnowNow's clients write semicolons
		if end == 0 {
			end = len(rest)
		}
		if value, ok := strings.CutPrefix(rest[:end], name); !ok {
			kept.WriteString(rest[:end])
		} else if token = strings.TrimRight(value, "&;"); strings.Contains(token, "%") {
			if decoded, err := url.PathUnescape(token); err == nil {
				token = decoded
			}
		}
		rest = rest[end:]
	}
	u.RawQuery = strings.TrimRight(kept.String(), "&;")
	return token
}

const authenticateTag = "authenticate"

var authenticate = core.Protocol{
	Tag:     authenticateTag,
	Doc:     "Signs the connection in, and answers with whose it is. With no parameters it only answers.",
	Example: `<authenticate/>`,
	Params: core.Params{
		core.String("user").Doc("The user's name."),
		core.String("password").Secret().Doc("The user's password."),
		core.String("token").Secret().Doc("A bearer token, instead of a user and a password."),
	},
	Rules:   core.Rules{Needs: []string{"service:auth"}},
	SignsIn: true,
	Handle:  handleAuthenticate,
}

func handleAuthenticate(r *core.Request) (*core.Element, error) {
	s := find(r.Session.Broker())
	c := Credentials{User: r.String("user"), Password: r.String("password"), Token: r.String("token"), Address: r.Session.Client().Address}
	switch {
	case s == nil:
		return nil, core.Errorf(core.CodeUnavailable, "the auth service is not running")
	case c.Token != "" && c.User != "", c.User == "" && c.Password != "":
		return nil, core.Errorf(core.CodeBadStructure, "<authenticate> takes either a user and a password, or a token")
	case c.Token != "" || c.User != "":
		if err := s.signIn(r.Context, r.Session, c); err != nil {
			return nil, err
		}
	}
	if name := r.Session.Client().Principal.Name; name != "" {
		return core.NewElement("authenticated", "user", name), nil
	}
	return core.NewElement("anonymous"), nil
}
