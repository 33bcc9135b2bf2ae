package mail

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/espalier-pubsub/espalier/core"
	gomail "github.com/wneessen/go-mail"
)

// Message is a plain-text e-mail.
type Message struct {
	To      []string // as [Sender.Recipients] returned them
	Subject string   // put on one line, and cut short if it is long
	Text    string
}

// Send returns once the server has accepted the message for all of its recipients. It tries again
// after a failure that may pass, for as long as the timeout allows.
func (m *Sender) Send(ctx context.Context, message Message) error {
	ctx, cancel := context.WithTimeoutCause(ctx, m.timeout, fmt.Errorf("it took more than %s", m.timeout))
	defer cancel()
	composed, err := m.compose(message)
	if err == nil {
		err = m.persist(ctx, composed)
	}
	if err == nil {
		m.sent.Add(1)
		return nil
	}
	m.failed.Add(1)
	return fmt.Errorf("sending through %s: %w", m.server(), err)
}

// persist sends the same Message-ID each time, since a server that hung up may have taken the message.
func (m *Sender) persist(ctx context.Context, composed *gomail.Msg) error {
	for tries, pause, paused := 1, time.Second, time.Duration(0); ; tries, pause = tries+1, 2*pause {
		err := m.deliver(ctx, composed)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err == nil || !mayPass(err) {
			return err
		}
		if paused += pause; paused >= m.timeout || !core.Sleep(ctx, m.clock, pause) {
			return fmt.Errorf("gave up after try %d: %w", tries, err)
		}
	}
}

// mayPass reports whether a failure is the network's, or one that the server calls temporary.
func mayPass(err error) bool {
	if refusal, ok := errors.AsType[*gomail.SendError](err); ok {
		return refusal.ErrorCode()/100 != 5 // with no code, the connection broke
	}
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return reply.Code/100 == 4
	}
	broken, ok := errors.AsType[*net.OpError](err)
	return ok && broken.Op != "remote error" || errors.Is(err, io.EOF) // the former is how TLS words a refusal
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
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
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
