package httpapi

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/pemfile"
	"github.com/espalier-pubsub/espalier/services/watch"
)

// The parameters that name files.
const certFile, keyFile, clientCAFile = "cert", "key", "clientCA"

// certificates are a listener's TLS settings, which follow their files.
type certificates struct {
	clientAuth tls.ClientAuthType
	current    atomic.Pointer[trust]
	certified  sync.Map // the chains of each open session that has a client certificate
}

type trust struct {
	config      *tls.Config
	authorities []*x509.Certificate
}

var errDistrusted = core.Errorf(core.CodeUnauthenticated, "the authority of the client certificate is no longer accepted")

// newCertificates returns nil for a listener without TLS.
func newCertificates(s *core.Setup) (*certificates, error) {
	c := new(certificates)
	switch {
	case s.Has("clientCert") && !s.Has(clientCAFile):
		return nil, s.Errorf("clientCert", "clientCert needs clientCA, the authorities to accept")
	case !s.Has(certFile) && (s.Has(keyFile) || s.Has(clientCAFile)):
		return nil, s.Errorf("", "key and clientCA need cert, the listener's own certificate")
	case !s.Has(certFile):
		return nil, nil
	case !s.Has(clientCAFile):
	case s.String("clientCert") == "optional":
		c.clientAuth = tls.VerifyClientCertIfGiven
	default:
		c.clientAuth = tls.RequireAndVerifyClientCert
	}
	return c, watch.Files(s, []string{certFile, keyFile, clientCAFile}, c.load)
}

func (c *certificates) load(files map[string]watch.File) error {
	cert := files[certFile]
	key, separate := files[keyFile]
	if !separate {
		key = cert
	}
	pair, err := pemfile.Pair(cert.Path, cert.Content, key.Path, key.Content)
	if err != nil {
		return err
	}
	next := &trust{config: &tls.Config{
		Certificates: []tls.Certificate{pair},
		ClientAuth:   c.clientAuth,
		ClientCAs:    x509.NewCertPool(),
		MinVersion:   tls.VersionTLS12,
		NextProtos:   []string{"http/1.1"}, // the stream protocols upgrade their connections, which HTTP/2 cannot
		// A resumed session would skip the check against the authorities of now.
		SessionTicketsDisabled: c.clientAuth != tls.NoClientCert,
	}}
	if file, given := files[clientCAFile]; given {
		if next.authorities, err = readAuthorities(file); err != nil {
			return err
		}
	}
	for _, authority := range next.authorities {
		next.config.ClientCAs.AddCert(authority)
	}
	c.current.Store(next)
	for session, chains := range c.certified.Range {
		if !next.accepts(chains.([][]*x509.Certificate)) {
			session.(*core.Session).End(errDistrusted)
		}
	}
	return nil
}

func readAuthorities(file watch.File) (all []*x509.Certificate, err error) {
	at := core.Position{File: file.Path}
	text, err := pemfile.Text(file.Path, file.Content)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		authority, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, at.Errorf(core.CodeBadValue, "PEM block %d is not a certificate: %w", len(all)+1, err)
		}
		all = append(all, authority)
	}
	if len(all) == 0 {
		return nil, at.Errorf(core.CodeBadValue, "the file has no certificate in PEM")
	}
	return all, nil
}

func (t *trust) accepts(chains [][]*x509.Certificate) bool {
	return slices.ContainsFunc(chains, func(chain []*x509.Certificate) bool {
		return slices.ContainsFunc(t.authorities, chain[len(chain)-1].Equal)
	})
}

func (c *certificates) secure(socket net.Listener) net.Listener {
	return tls.NewListener(socket, &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return c.current.Load().config, nil },
	})
}

// hold binds a request to the authorities of now and later, which may not be those of its handshake.
func (c *certificates) hold(r *http.Request, session *core.Session) error {
	if r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
		return nil
	}
	c.certified.Store(session, r.TLS.VerifiedChains)
	session.OnClose(func() { c.certified.Delete(session) })
	if !c.current.Load().accepts(r.TLS.VerifiedChains) {
		return errDistrusted
	}
	return nil
}
