// Package pemfile reads certificates and keys from files, however they were saved. Its errors name no line, so
// that nobody shows a part of a key.
package pemfile

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// Text returns a file as the PEM that Go reads, which passes over a block after a byte-order mark or an indent
// without a word. It also takes certificates in DER, as Windows exports them.
func Text(path string, content []byte) ([]byte, error) {
	if certificates, err := x509.ParseCertificates(content); err == nil {
		var text []byte
		for _, c := range certificates {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
		}
		return text, nil
	}
	if isDER(content) {
		return nil, core.Errorf(core.CodeBadValue, "%s is in a binary form, such as PKCS #12 (.pfx); convert it to PEM, as with openssl pkcs12 -noenc", core.Quote(path))
	}
	text, err := parser.PlainText("", content)
	if err != nil {
		return nil, core.Errorf(core.CodeBadValue, "%s is not PEM: %s", core.Quote(path), core.Problems(err)[0].Message)
	}
	var plain []byte
	for line := range strings.Lines(unjoined.Replace(text)) {
		plain = append(append(plain, strings.TrimSpace(line)...), '\n')
	}
	return plain, nil
}

// isDER knows a sequence of 128 bytes or more.
func isDER(content []byte) bool {
	return len(content) > 1 && content[0] == 0x30 && 0x80 <= content[1] && content[1] <= 0x83
}

// unjoined parts the blocks of files that were joined with no line end between them.
var unjoined = strings.NewReplacer("-----BEGIN", "\n-----BEGIN", "\uFEFF", "")

// Authorities returns the certificates of a file, of which there must be one at least.
func Authorities(path string, content []byte) (*x509.CertPool, error) {
	text, err := Text(path, content)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, core.Errorf(core.CodeBadValue, "%s holds no certificate in PEM", core.Quote(path))
	}
	return pool, nil
}

// Pair returns a certificate with its chain and key. The two files may be the same.
func Pair(certPath string, cert []byte, keyPath string, key []byte) (pair tls.Certificate, err error) {
	if cert, err = Text(certPath, cert); err != nil {
		return pair, err
	}
	if key, err = Text(keyPath, key); err != nil {
		return pair, err
	}
	pair, err = tls.X509KeyPair(cert, key)
	switch {
	case err == nil:
		return pair, nil
	case bytes.Contains(key, []byte("ENCRYPTED")):
		return pair, core.Errorf(core.CodeBadValue, "the key in %s has a passphrase; remove that, as with openssl pkey", core.Quote(keyPath))
	}
	return pair, core.Errorf(core.CodeBadValue, "%s and %s are not a certificate and its key: %w", core.Quote(certPath), core.Quote(keyPath), err)
}
