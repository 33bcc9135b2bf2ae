package auth_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/certtest"
	. "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/auth"
)

type secured struct {
	*Rig
	folder
	authority certtest.Identity
	body, url string
}

func startSecured(t *testing.T, clientCert string) secured {
	s := secured{folder: newFolder(t, ""), authority: certtest.Authority(t, "first")}
	server := s.authority.Issue(t, "one")
	s.write("cert", server.Cert)
	s.write("key", server.Key)
	s.write("ca", s.authority.Cert)
	s.body = fmt.Sprintf(`<listen address="127.0.0.1:0" cert=%q key=%q clientCA=%q clientCert=%q/><services>%s</services>`,
		s.path("cert"), s.path("key"), s.path("ca"), clientCert, s.service(""))
	s.Rig = Start(t, s.body, auth.Service, httpapi.Listen)
	listener, _ := core.Find[*httpapi.Listener](s.Broker())
	s.url = listener.URL()
	return s
}

func (s secured) dial(t *testing.T, d espalier.Dialer) (*espalier.Client, error) {
	client, err := d.Dial(servetest.Context(t), s.url)
	if err == nil {
		t.Cleanup(func() { _ = client.Close() })
	}
	return client, err
}

func (s secured) whoami(t *testing.T, d espalier.Dialer) string {
	client, err := s.dial(t, d)
	if err != nil {
		return string(core.CodeOf(err))
	}
	answer, err := client.Send(servetest.Context(t), "<authenticate/>")
	Must(t, err)
	return string(parser.AppendElement(nil, answer))
}

func TestAClientCertificateNamesAUser(t *testing.T) {
	s := startSecured(t, "optional")
	showing := func(name string) *tls.Config { return s.authority.Client(s.authority.Issue(t, name)) }
	for _, c := range []struct {
		dialer espalier.Dialer
		want   string
	}{
		{espalier.Dialer{TLS: showing("ada")}, `user="ada"`},
		{espalier.Dialer{TLS: showing("ada"), Credentials: espalier.Credentials{Token: tokenOf("bob")}}, `user="bob"`},
		{espalier.Dialer{TLS: showing("ada"), Credentials: espalier.Credentials{User: "bob", Password: "x"}}, "unauthenticated"},
		{espalier.Dialer{TLS: showing("unlisted")}, "<anonymous/>"},
		{espalier.Dialer{TLS: showing(core.Self().Name)}, "<anonymous/>"},
		{espalier.Dialer{TLS: s.authority.Client()}, "<anonymous/>"},
		{espalier.Dialer{TLS: s.authority.Client(certtest.Authority(t, "first").Issue(t, "ada"))}, "unavailable"},
		{espalier.Dialer{}, "unavailable"},
	} {
		Says(t, s.whoami(t, c.dialer), c.want)
	}
	strict := startSecured(t, "required")
	Equal(t, strict.whoami(t, espalier.Dialer{TLS: strict.authority.Client()}), "unavailable")
}

func TestCertificatesAreRenewedWhileClientsStay(t *testing.T) {
	s := startSecured(t, "required")
	settings := s.authority.Client(s.authority.Issue(t, "ada"))
	serverName := func() string {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(s.url, "https://"), settings)
		Must(t, err)
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	client, err := s.dial(t, espalier.Dialer{TLS: settings})
	Must(t, err)
	subscription, err := client.Subscribe(servetest.Context(t), "<filter/>")
	Must(t, err)

	renewed := s.authority.Issue(t, "two")
	s.write("cert", renewed.Cert)
	s.Clock.Advance(settling)
	Equal(t, serverName(), "one")
	Says(t, s.Log.String(), "are not a certificate and its key")
	s.write("key", renewed.Key)
	s.Clock.Advance(settling)
	Equal(t, serverName(), "two")
	Must(t, s.Change(s.body))

	s.Publish(`{"@id":"e1"}`)
	n, err := subscription.Next(servetest.Context(t))
	Must(t, err)
	Equal(t, fmt.Sprint(n.Gap, core.Match{Events: n.Events}.IDs()), "0 [e1]")
	Equal(t, strings.Contains(s.Log.String(), strings.Split(renewed.Key, "\n")[1]), false)
}

func TestARemovedAuthorityLosesItsOpenConnections(t *testing.T) {
	s := startSecured(t, "required")
	settings := s.authority.Client(s.authority.Issue(t, "ada"))
	client, err := s.dial(t, espalier.Dialer{TLS: settings})
	Must(t, err)
	_, err = client.Subscribe(servetest.Context(t), "<filter/>")
	Must(t, err)
	keeping := &http.Client{Transport: &http.Transport{TLSClientConfig: settings}}
	defer keeping.CloseIdleConnections()
	post := func() int {
		response, err := keeping.Post(s.url+"/v1/events", "", strings.NewReader(`{"a":1}`))
		Must(t, err)
		return drained(t, response).status
	}
	Equal(t, post(), http.StatusOK)

	second := certtest.Authority(t, "second")
	s.write("ca", second.Cert)
	s.Clock.Advance(settling)
	Equal(t, len(s.Broker().Subscriptions()), 0)
	Equal(t, post(), http.StatusUnauthorized)
	Equal(t, s.whoami(t, espalier.Dialer{TLS: settings}), "unavailable")
	Says(t, s.whoami(t, espalier.Dialer{TLS: s.authority.Client(second.Issue(t, "bob"))}), `user="bob"`)
}

func TestFaultyTLSSettings(t *testing.T) {
	f, id := newFolder(t, ""), certtest.Authority(t, "a")
	f.write("both", id.Key+id.Cert)
	f.write("key", id.Key)
	check := func(params string) error {
		return Check(t, "<listen "+strings.ReplaceAll(params, "@", f.dir+"/")+"/>", httpapi.Listen)
	}
	Must(t, check(`cert="@both"`))
	for params, says := range map[string]string{
		`key="@key"`:                         "need cert",
		`clientCA="@both"`:                   "need cert",
		`cert="@both" clientCert="required"`: "needs clientCA",
		`cert="@key"`:                        "are not a certificate and its key",
		`cert="@both" clientCA="@key"`:       "PEM block 1 is not a certificate",
		`cert="@both" clientCA="@group"`:     "no certificate in PEM",
	} {
		Refused(t, check(params), core.CodeBadValue, says)
	}
}
