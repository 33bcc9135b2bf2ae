package mail_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/internal/operatortest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/internal/smtptest"
	"github.com/espalier-pubsub/espalier/services/mail"
)

type settings = map[string]string

// planOf adds the settings to some that work. An empty one is left out.
func planOf(given settings) core.Plan {
	all := settings{"server": "127.0.0.1:1", "from": "Espalier <espalier@example.org>", "to": "ops@example.org"}
	maps.Copy(all, given)
	var params []string
	for name, value := range all {
		if value != "" {
			params = append(params, name, value)
		}
	}
	return operatortest.Plan().Configure(mail.Service, params...)
}

func start(t *testing.T, given settings) (*mail.Sender, *core.Broker) {
	t.Helper()
	return startOn(t, coretest.NewClock(time.Unix(1e9, 0)), given)
}

func startOn(t *testing.T, clock core.Clock, given settings) (*mail.Sender, *core.Broker) {
	t.Helper()
	broker, err := core.Start(t.Context(), planOf(given), core.Options{Clock: clock})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = broker.Close(context.Background()) })
	sender, _ := core.Find[*mail.Sender](broker)
	return sender, broker
}

func counter(broker *core.Broker, name string) float64 {
	metrics := broker.Metrics()
	return metrics[slices.IndexFunc(metrics, func(m core.Metric) bool { return m.Name == name })].Value
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with: %s", err, text)
	}
}

var greeting = mail.Message{To: []string{"ops@example.org"}, Subject: "hello", Text: "hello\n"}

func TestSendsWithEachEncryption(t *testing.T) {
	for _, encryption := range []string{"starttls", "implicit", "none"} {
		t.Run(encryption, func(t *testing.T) {
			server := smtptest.Start(t, encryption)
			given := settings{"server": server.Address, "tls": encryption, "user": "espalier", "password": smtptest.Password}
			if encryption != "none" {
				given["ca"] = server.CA
			}
			sender, broker := start(t, given)
			if err := sender.Send(t.Context(), greeting); err != nil {
				t.Fatal(err)
			}
			got := server.Received()[0]
			if got.From != "espalier@example.org" || !slices.Equal(got.To, greeting.To) || got.Subject != greeting.Subject || got.Text != greeting.Text ||
				got.User != "espalier" || got.Encrypted != (encryption != "none") || got.Header.Get("Date") == "" || got.Header.Get("Message-Id") == "" {
				t.Errorf("got %+v", got)
			}
			if sent := counter(broker, "mail_sent_total"); sent != 1 {
				t.Errorf("counted %v", sent)
			}
		})
	}
}

func TestTextStaysText(t *testing.T) {
	server := smtptest.Start(t, "none")
	sender, _ := start(t, settings{"server": server.Address, "tls": "none"})
	text := "é=ü\n.\nRCPT TO:<other@example.org>\n.. \n" + strings.Repeat("long ", 1000) + "\n"
	for subject, want := range map[string]string{
		"Größe\r\nBcc: other@example.org\r\n\r\nbody\x00": "Größe Bcc: other@example.org body",
		"=?utf-8?q?one=0D=0Atwo?=":                        "= ?utf-8?q?one=0D=0Atwo?=",
		strings.Repeat("語", 5000):                         strings.Repeat("語", 199) + "…",
	} {
		if err := sender.Send(t.Context(), mail.Message{To: greeting.To, Subject: subject, Text: text}); err != nil {
			t.Fatal(err)
		}
		received := server.Received()
		if got := received[len(received)-1]; got.Subject != want || got.Text != text || got.Header.Get("Bcc") != "" || !slices.Equal(got.To, greeting.To) {
			t.Errorf("got the subject %q, want %q; the header is %v, and the text is intact: %v", got.Subject, want, got.Header, got.Text == text)
		}
	}
}

func TestFailuresNameTheServerAndTheCause(t *testing.T) {
	plain, encrypted := smtptest.Start(t, "none"), smtptest.Start(t, "starttls")
	for _, c := range []struct {
		given     settings
		to, cause string
	}{
		{settings{"server": plain.Address}, "ops@example.org", "does not support STARTTLS"},
		{settings{"server": encrypted.Address}, "ops@example.org", "certificate"},
		{settings{"server": encrypted.Address, "ca": encrypted.CA, "user": "espalier", "password": "mistaken"}, "ops@example.org", "wrong password"},
		{settings{"server": plain.Address, "tls": "none"}, "nobody@example.org", "no such mailbox"},
	} {
		sender, broker := start(t, c.given)
		err := sender.Send(t.Context(), mail.Message{To: []string{c.to}, Text: "hello"})
		expectError(t, err, c.cause)
		expectError(t, err, c.given["server"])
		if failed := counter(broker, "mail_failed_total"); failed != 1 {
			t.Errorf("counted %v failures for %v", failed, err)
		}
	}
	if got := append(plain.Received(), encrypted.Received()...); len(got) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAFailureThatMayPassIsTriedAgainUntilTheTimeout(t *testing.T) {
	server, clock := smtptest.Start(t, "none"), coretest.NewClock(time.Unix(1e9, 0))
	send := func(address string, pauses int) (failed float64, err error) {
		sender, broker := startOn(t, clock, settings{"server": address, "tls": "none", "timeout": "2m"})
		done := make(chan error, 1)
		go func() { done <- sender.Send(t.Context(), greeting) }()
		for n := range pauses {
			servetest.Await(t, "a pause", func() bool { return clock.Alarms()+len(done) > 0 })
			clock.Advance(time.Second << n)
		}
		err = <-done
		return counter(broker, "mail_failed_total"), err
	}
	server.Busy.Store(2)
	if failed, err := send(server.Address, 2); err != nil || failed != 0 || len(server.Received()) != 1 {
		t.Errorf("%v, %v failures, and the server has %+v", err, failed, server.Received())
	}
	server.Busy.Store(100)
	_, err := send(server.Address, 6)
	expectError(t, err, "gave up after try 7")
	expectError(t, err, "try again later")

	rude, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for range 2 { // it hangs up, and then it is gone
			if conn, err := rude.Accept(); err == nil {
				_ = conn.Close()
			}
		}
		_ = rude.Close()
	}()
	defer rude.Close()
	failed, err := send(rude.Addr().String(), 6)
	if expectError(t, err, "gave up after try 7"); failed != 1 {
		t.Errorf("counted %v failures", failed)
	}
}

func TestASilentServerIsLeft(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	hungUp := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if cancel(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(io.Discard, conn)
		}
		hungUp <- err
	}()
	patient, _ := start(t, settings{"server": listener.Addr().String(), "timeout": "1h"})
	if err := patient.Send(ctx, greeting); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if err := <-hungUp; err != nil {
		t.Error(err)
	}
	hasty, _ := start(t, settings{"server": listener.Addr().String(), "timeout": "50ms"})
	expectError(t, hasty.Send(t.Context(), greeting), "it took more than 50ms")
}

func TestRecipients(t *testing.T) {
	sender, _ := start(t, settings{"allow": "@lab.example.org, oncall@example.net"})
	for list, want := range map[string]string{
		"":                                    "<ops@example.org>",
		"OPS@example.org, oncall@example.net": "<OPS@example.org> <oncall@example.net>",
		"Night Shift <night@Lab.Example.org>": `"Night Shift" <night@Lab.Example.org>`,
	} {
		if to, err := sender.Recipients(list); err != nil || strings.Join(to, " ") != want {
			t.Errorf("%q gives %q, %v", list, to, err)
		}
	}
	for list, message := range map[string]string{
		"ops@example.org, other@example.org":        `may not write to "other@example.org"`,
		"a@sub.lab.example.org":                     "may not write",
		`"ops@example.org" <a@example.com>`:         "may not write",
		"a%example.com@lab.example.org":             "may not write",
		"ops@example.org\r\nBcc: other@example.org": "is not an address",
		"ops":                                   "is not an address",
		strings.Repeat("ops@example.org,", 101): "at most 100 addresses",
	} {
		_, err := sender.Recipients(list)
		expectError(t, err, message)
	}
	sender, _ = start(t, settings{"to": "", "allow": "@example.org"})
	_, err := sender.Recipients("")
	expectError(t, err, "no recipient is named")
}

func TestFaultySettingsAreRefused(t *testing.T) {
	for message, given := range map[string]settings{
		"must be host:port":            {"server": "smtp.example.org"},
		`"espalier" is not an address`: {"from": "espalier"},
		"takes one address":            {"from": "a@example.org, b@example.org"},
		`"ops" is not an address`:      {"to": "ops"},
		`"example.org" is neither`:     {"allow": "example.org"},
		`"*@example.org" is neither`:   {"allow": "*@example.org"},
		"may write to nobody":          {"to": ""},
		`"password" together`:          {"user": "espalier"},
		"unencrypted":                  {"server": "smtp.example.org:25", "tls": "none", "user": "espalier", "password": "hidden"},
		"holds no certificate":         {"ca": "mail_test.go"},
		"has no use":                   {"ca": "mail_test.go", "tls": "none"},
	} {
		expectError(t, planOf(given).Check(), message)
	}
}
