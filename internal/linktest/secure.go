package linktest

import (
	"net/url"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/brokertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// TestSecurity uses a server's TLS address with and without what it asks for. The Far has no url yet, and
// wrongPassword is part of the error for one.
func TestSecurity(t *testing.T, f Far, server *brokertest.Server, scheme, wrongPassword string) {
	address := scheme + "://" + server.TLSAddress
	trusting := f.With("prefix", "open", "ca", server.CA)
	certified := trusting.With("cert", server.Cert, "key", server.Key)
	withUser := url.URL{Scheme: scheme, Host: server.TLSAddress, User: url.UserPassword(brokertest.User, brokertest.Password)}
	sender := f.Start(t, certified.With("url", withUser.String()).Dispatcher())
	receiver := f.Start(t, certified.With("url", address, "user", brokertest.User, "password", brokertest.Password).Dispatcher())
	s := receiver.Subscribe(`<filter/>`)
	sender.Publish(`{"@id":"e1"}`)
	Expect(t, s, "e1")
	shown := sender.Log.String() + receiver.Log.String() + string(sender.Configuration()) + string(receiver.Configuration())

	for says, bad := range map[string]Far{
		wrongPassword:       certified.With("url", address, "user", brokertest.User, "password", "s3cret, nearly"),
		"unknown authority": f.With("url", withUser.String()),
		"cannot connect":    trusting.With("url", withUser.String()),
	} {
		_, err := Try(t, bad.Dispatcher(), Components(f.Driver)...)
		ct.Refused(t, err, core.CodeUnavailable, address, says)
		shown += err.Error()
	}
	if strings.Contains(shown, "s3cret") {
		t.Errorf("the password is shown:\n%s", shown)
	}
}
