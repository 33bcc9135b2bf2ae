// Package smtptest runs an SMTP server on loopback, for the tests of what sends mail.
package smtptest

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http/httptest"
	"net/mail"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// Password is the one that the server accepts, for any user.
const Password = "open sesame"

// Server accepts mail for everyone but the user "nobody".
type Server struct {
	Address string
	CA      string // the path of its certificate

	Busy atomic.Int32 // so many recipients are told to try again later

	mu       sync.Mutex
	received []Message
}

// Message is one that the server has accepted.
type Message struct {
	From, User    string
	To            []string
	Encrypted     bool
	Header        mail.Header
	Subject, Text string // decoded
}

// Start runs a server until the test ends. Its encryption is "starttls", "implicit" or "none".
func Start(t testing.TB, encryption string) *Server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{Address: listener.Addr().String(), CA: filepath.Join(t.TempDir(), "ca.pem")}
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	if err := os.WriteFile(s.CA, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) { return &session{server: s, conn: c}, nil }))
	server.AllowInsecureAuth, server.ErrorLog = true, log.New(io.Discard, "", 0)
	switch config := (&tls.Config{Certificates: lender.TLS.Certificates}); encryption {
	case "starttls":
		server.TLSConfig = config
	case "implicit":
		listener = tls.NewListener(listener, config)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() {
		_, _ = server.Close(), listener.Close()
		serving.Wait()
	})
	return s
}

// Received returns the messages accepted so far.
func (s *Server) Received() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

type session struct {
	server  *Server
	conn    *smtp.Conn
	message Message
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if password != Password {
			return &smtp.SMTPError{Code: 535, Message: "wrong password"}
		}
		s.message.User = user
		return nil
	}), nil
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	s.message.From = from
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if strings.HasPrefix(to, "nobody@") {
		return &smtp.SMTPError{Code: 550, Message: "no such mailbox"}
	}
	if s.server.Busy.Load() > 0 {
		s.server.Busy.Add(-1)
		return &smtp.SMTPError{Code: 451, Message: "try again later"}
	}
	s.message.To = append(s.message.To, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	parsed, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(quotedprintable.NewReader(parsed.Body))
	if err != nil {
		return err
	}
	m := s.message
	m.Header, m.Text = parsed.Header, string(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
	if m.Subject, err = new(mime.WordDecoder).DecodeHeader(parsed.Header.Get("Subject")); err != nil {
		return err
	}
	_, m.Encrypted = s.conn.TLSConnectionState()
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.received = append(s.server.received, m)
	return nil
}

func (s *session) Reset()        { s.message = Message{User: s.message.User} }
func (s *session) Logout() error { return nil }
