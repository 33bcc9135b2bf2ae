package rule_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/operatortest"
	"github.com/espalier-pubsub/espalier/internal/smtptest"
	"github.com/espalier-pubsub/espalier/services/mail"
)

func mailing(t *testing.T, params, events string) (operatortest.Case, *smtptest.Server) {
	server := smtptest.Start(t, "starttls")
	c := given(opens+anyA+`<action operation="e-mail"`+params+`/>`+closes, events)
	c.Plan = c.Plan.Configure(mail.Service, "server", server.Address, "ca", server.CA,
		"from", "espalier@example.org", "to", "ops@example.org", "allow", "@lab.example.org")
	return c, server
}

func TestTheRecordIsMailedAndEmitted(t *testing.T) {
	for _, want := range []struct{ params, to, subject string }{
		{"", "ops@example.org", "Record of the subscription s1"},
		{` to="night@lab.example.org" subject="Undo&#13;&#10;Bcc: a@example.com"`, "night@lab.example.org", "Undo Bcc: a@example.com"},
	} {
		c, server := mailing(t, want.params, "O1 C1 O2 A1,n=9007199254740993 B1 A2 C2")
		if got := operatortest.Show(c.Live(t)); !slices.Equal(got, []string{"A1 A2"}) {
			t.Errorf("emitted %q", got)
		}
		received := server.Received()
		if len(received) != 1 {
			t.Fatalf("mailed %+v", received)
		}
		got := received[0]
		if !slices.Equal(got.To, []string{want.to}) || got.Subject != want.subject {
			t.Errorf("mailed %+v", got)
		}
		if lines := operatortest.Events(t, got.Text[strings.Index(got.Text, "{"):]); len(lines) != 2 || lines[1].ID != "A2" || lines[0].Get("n").String() != "9007199254740993" {
			t.Errorf("mailed the text %s", got.Text)
		}
	}
}

func TestAReplayMailsNothingAndNeedsNoService(t *testing.T) {
	with, server := mailing(t, "", "O1 A1 C1")
	without := with
	without.Plan = given("", "").Plan
	for _, c := range []operatortest.Case{with, without} {
		if got := operatortest.Show(c.Replay(t)); !slices.Equal(got, []string{"A1"}) || len(server.Received()) > 0 {
			t.Errorf("emitted %q and mailed %+v", got, server.Received())
		}
	}
}

func TestARecipientMustBeAllowed(t *testing.T) {
	c, _ := mailing(t, "\nto='a@example.com'", "")
	c.ExpectRefusal(t, `test.xml:2:1: the mail service may not write to "a@example.com"`)
}

func TestTheSubscriberIsToldOfMailThatFails(t *testing.T) {
	c, _ := mailing(t, ` to="nobody@lab.example.org"`, "O1 A1 C1")
	got := c.Live(t)
	if !slices.Equal(operatortest.Show(got), []string{"A1", "gap of 1"}) ||
		!strings.HasPrefix(got[1].Reason, "the rule's e-mail failed") || !strings.Contains(got[1].Reason, "no such mailbox") {
		t.Errorf("got %+v", got)
	}
}

func TestALongRecordSaysWhatItsMailLeavesOut(t *testing.T) {
	const matches = 3000
	c, server := mailing(t, "", "O1 "+manyAs(matches)+" C1")
	if got := c.Live(t); len(got) != 1 || len(got[0].Events) != matches {
		t.Fatalf("got %d notifications", len(got))
	}
	text := server.Received()[0].Text
	if left := matches - strings.Count(text, `"@id"`); left == 0 || left == matches || !strings.Contains(text, fmt.Sprintf("within 256KiB: %d.", left)) {
		t.Errorf("%d are left out, and the text ends: %s", left, text[max(0, len(text)-200):])
	}
}
