package client

import (
	"net/http"

	"github.com/espalier-pubsub/espalier/core"
)

// Credentials are a user and a password, or a bearer token. Printing them shows no secret.
type Credentials struct {
	User, Password string
	Token          string // is used if there are both
}

// AddTo puts the credentials, if there are any, in a request.
func (c Credentials) AddTo(r *http.Request) {
	if c.Token != "" {
		r.Header.Set("Authorization", "Bearer "+c.Token)
	} else if c.User != "" {
		r.SetBasicAuth(c.User, c.Password)
	}
}

// String names the user alone.
func (c Credentials) String() string { return "the credentials of " + core.Quote(c.User) }

// GoString is [Credentials.String].
func (c Credentials) GoString() string { return c.String() }
