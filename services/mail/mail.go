// Package mail is the service that sends plain-text e-mail through an SMTP server. It connects only to send.
package mail

import (
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/pemfile"
)

// Service provides a [*Sender].
var Service = core.Service{
	Name:    "mail",
	Doc:     "Sends e-mail through an SMTP server, to the recipients that it allows.",
	Example: `<service use="mail" server="smtp.example.org:587" from="espalier@example.org" to="ops@example.org"/>`,
	Params: core.Params{
		core.String("server").Required().Doc("The SMTP server, as host:port."),
		core.String("from").Required().Doc("The sender's address."),
		core.String("to").Doc("Who gets a message that names no recipient: addresses, separated by commas."),
		core.String("allow").Doc("Whom else subscribers may name: addresses, or domains written as @example.org, separated by commas or spaces."),
		core.Choice("tls", "starttls", "implicit", "none").Default("starttls").
			Doc("Whether to insist on STARTTLS, to speak TLS from the start as on port 465, or not to encrypt."),
		core.String("ca").Doc("A PEM file of the authorities to trust instead of the system's."),
		core.String("user").Doc("The name to log in with."),
		core.String("password").Secret().Doc("The password to log in with."),
		core.Duration("timeout").Positive().Default("20s").Doc("How long the sending of one message may take, with all its tries."),
	},
	New: newSender,
}

// Sender sends messages. It is safe for concurrent use.
type Sender struct {
	host           string
	port           int
	encryption     string
	tls            *tls.Config
	user, password string
	timeout        time.Duration
	clock          core.Clock
	from           string
	audience       audience
	sent, failed   *core.Counter
}

func newSender(s *core.Setup) (any, error) {
	m := &Sender{
		encryption: s.String("tls"), user: s.String("user"), password: s.String("password"), timeout: s.Duration("timeout"),
		clock:  s.Broker().Clock(),
		sent:   s.Counter("mail_sent_total", "Messages that the SMTP server accepted."),
		failed: s.Counter("mail_failed_total", "Messages that could not be sent."),
	}
	if err := errors.Join(m.readServer(s), m.readTrust(s), m.checkLogin(s), m.readFrom(s), m.audience.read(s)); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Sender) readServer(s *core.Setup) error {
	host, port, _ := net.SplitHostPort(s.String("server"))
	number, err := strconv.ParseUint(port, 10, 16)
	if host == "" || number == 0 || err != nil {
		return s.Errorf("server", `"server" must be host:port, such as smtp.example.org:587`) // unquoted, since a URL may hold a password
	}
	m.host, m.port = host, int(number)
	return nil
}

func (m *Sender) readTrust(s *core.Setup) error {
	m.tls = &tls.Config{ServerName: m.host, MinVersion: tls.VersionTLS12}
	if !s.Has("ca") {
		return nil
	}
	if m.encryption == "none" {
		return s.Errorf("ca", `"ca" has no use with tls="none"`)
	}
	path, content, err := s.ReadFile("ca")
	if err != nil {
		return err
	}
	if m.tls.RootCAs, err = pemfile.Authorities(path, content); err != nil {
		return s.Errorf("ca", "%w", err)
	}
	return nil
}

func (m *Sender) checkLogin(s *core.Setup) error {
	address, _ := netip.ParseAddr(m.host)
	switch {
	case (m.user == "") != (m.password == ""):
		return s.Errorf("", `the mail service takes "user" and "password" together`)
	case m.user != "" && m.encryption == "none" && m.host != "localhost" && !address.IsLoopback():
		return s.Errorf("tls", `with tls="none" the password would cross the network unencrypted`)
	}
	return nil
}

func (m *Sender) readFrom(s *core.Setup) error {
	from, err := parseAddresses(s.String("from"))
	if err != nil {
		return s.Errorf("from", "%w", err)
	}
	if len(from) != 1 {
		return s.Errorf("from", `"from" takes one address, but has %d`, len(from))
	}
	m.from = from[0].String()
	return nil
}
