package mail

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"
	"unicode"

	gomail "github.com/wneessen/go-mail"
)

// Message is a plain-text e-mail.
type Message struct {
	To      []string // as [Sender.Recipients] returned them
	Subject string   // put on one line, and cut short if it is long
	Text    string
}

// Send returns once the server has accepted the message for all of its recipients. It tries once.
func (m *Sender) Send(ctx context.Context, message Message) error {
	ctx, cancel := context.WithTimeoutCause(ctx, m.timeout, fmt.Errorf("it took more than %s", m.timeout))
	defer cancel()
	composed, err := m.compose(message)
	if err == nil {
		err = m.deliver(ctx, composed)
	}
	if err == nil {
		m.sent.Add(1)
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	m.failed.Add(1)
	return fmt.Errorf("sending through %s: %w", m.server(), err)
}

func (m *Sender) server() string { return net.JoinHostPort(m.host, strconv.Itoa(m.port)) }

func (m *Sender) compose(message Message) (*gomail.Msg, error) {
	composed := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	if err := composed.From(m.from); err != nil {
		return nil, err
	}
	if err := composed.To(message.To...); err != nil {
		return nil, err
	}
	composed.Subject(subjectLine(message.Subject))
	composed.SetGenHeader("Auto-Submitted", "auto-generated") // so that absence notices do not answer it
	composed.SetBodyString(gomail.TypeTextPlain, message.Text)
	return composed, nil
}

func subjectLine(text string) string {
	const longest = 200
	text = strings.ReplaceAll(text, "=?", "= ?") // or a mail reader would decode what follows
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > longest {
		return string(line[:longest-1]) + "…"
	}
	return string(line)
}

func (m *Sender) deliver(ctx context.Context, composed *gomail.Msg) error {
	// The connection is ours, because the library heeds ctx only while it dials, and leaves it open after some failures.
	conn, err := m.dial(ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	policy := gomail.NoTLS
	if m.encryption == "starttls" {
		policy = gomail.TLSMandatory
	}
	options := []gomail.Option{
		gomail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) { return conn, nil }),
		gomail.WithTLSPolicy(policy), gomail.WithTLSConfig(m.tls), gomail.WithoutNoop(),
		gomail.WithTimeout(2 * m.timeout), // so that ctx is what ends a slow exchange
	}
	if m.user != "" {
		options = append(options, gomail.WithUsername(m.user), gomail.WithPassword(m.password),
			gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlain, gomail.SMTPAuthLogin))
	}
	client, err := gomail.NewClient(m.host, options...)
	if err == nil {
		err = client.DialAndSendWithContext(ctx, composed)
	}
	if composed.IsDelivered() {
		return nil // a failed goodbye loses nothing
	}
	return err
}

func (m *Sender) dial(ctx context.Context) (net.Conn, error) {
	if m.encryption == "implicit" {
		return (&tls.Dialer{Config: m.tls}).DialContext(ctx, "tcp", m.server())
	}
	return new(net.Dialer).DialContext(ctx, "tcp", m.server())
}
