// Package certtest makes certificate authorities and certificates for tests.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// Identity is a certificate and its key.
type Identity struct {
	Cert, Key string // in PEM
	Pair      tls.Certificate
}

// Authority returns one that has signed itself.
func Authority(t testing.TB, name string) Identity {
	t.Helper()
	return Identity{}.sign(t, &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
}

// Issue returns a certificate for a client of that name, or a server on 127.0.0.1.
func (authority Identity) Issue(t testing.TB, name string) Identity {
	t.Helper()
	return authority.sign(t, &x509.Certificate{Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})
}

// Client returns the settings of a client that trusts the authority, and shows the certificate if there is one.
func (authority Identity) Client(shows ...Identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(authority.Pair.Leaf)
	if len(shows) > 0 { // even to a server that asks for another authority's
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &shows[0].Pair, nil }
	}
	return config
}

func (authority Identity) sign(t testing.TB, template *x509.Certificate) (id Identity) {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Now().AddDate(50, 0, 0) // fake clocks stand anywhere between
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	parent, signer := authority.Pair.Leaf, authority.Pair.PrivateKey
	if parent == nil {
		parent, signer = template, key
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(err)
	id.Cert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))
	id.Key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	id.Pair, err = tls.X509KeyPair([]byte(id.Cert), []byte(id.Key))
	must(err)
	return id
}
