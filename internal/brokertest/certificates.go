package brokertest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/certtest"
)

// Certificates are the paths of an authority's certificate, and of one that it signed, which serves both the
// server on 127.0.0.1 and its clients.
type Certificates struct{ CA, Cert, Key string }

func writeCertificates(t testing.TB, dir string) (Certificates, error) {
	c := Certificates{filepath.Join(dir, "ca.pem"), filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")}
	authority := certtest.Authority(t, "test authority")
	issued := authority.Issue(t, User)
	write := func(path, pem string) error { return os.WriteFile(path, []byte(pem), 0o600) }
	return c, errors.Join(write(c.CA, authority.Cert), write(c.Cert, issued.Cert), write(c.Key, issued.Key))
}
