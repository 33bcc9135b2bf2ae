package rule_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/operatortest"
	"github.com/espalier-pubsub/espalier/plugins/subscription/rule"
)

const (
	opens    = `<beginGuard operation="disjunct">[O]</beginGuard>`
	closes   = `<endGuard operation="disjunct">[C]</endGuard>`
	anyA     = `<pattern operation="disjunct">[A]</pattern>`
	aThenB   = `<pattern operation="sequence">[A][B]</pattern>`
	record   = `<action operation="record"/>`
	counting = `<action operation="count"/>`
)

func given(body, events string) operatortest.Case {
	return operatortest.Case{Plan: operatortest.Plan(rule.Rule), Subscription: "<rule>" + body + "</rule>", Events: events}
}

func TestRulesSelect(t *testing.T) {
	for _, c := range []struct{ name, body, events, want string }{
		{"only what matches while it is open", opens + anyA + record + closes, "A1 C1 O1 A2 O2 A3 C2 A4 C3 O3 A5 C4 O4 A6", "A2 A3|A5"},
		{"a pattern starts afresh at each opening", opens + aThenB + record + closes, "A1 O1 B1 A2 B2 A3 C1 O2 B3 A4 B4 C2", "A2 B2|A4 B4"},
		{"count counts matches, even none", opens + aThenB + counting + closes, "O1 A1 B1 A2 B2 C1 O2 C2", "{count=2}|{count=0}"},
		{"an empty record is not emitted", opens + anyA + record + closes, "O1 C1 O2 A1 C2", "A1"},
		{"the closing event counts, the opening one does not", opens + `<pattern operation="disjunct">[OAC]</pattern>` + record + closes, "O1 A1 C1", "A1 C1"},
		{"an event is recorded once", opens + aThenB + anyA + record + closes, "O1 A1 A2 B1 C1", "A1 A2 B1"},
		{"the same match of two patterns counts once", opens + anyA + anyA + counting + closes, "O1 A1 C1", "{count=1}"},
		{"one kind of event opens and closes in turn", opens + anyA + record + `<endGuard>[O]</endGuard>`, "O1 A1 O2 A2 O3 A3 O4", "A1|A3"},
		{"conjunct guards count only events of their own turn",
			`<beginGuard operation="conjunct">[O][P]</beginGuard>` + anyA + record + `<endGuard operation="conjunct">[C][D]</endGuard>`,
			"C1 P1 A1 O1 A2 D1 O2 A3 C2 P2 A4 C3 D2 O3 A5 D3 C4", "A2 A3|A5"},
		{"with an empty beginGuard it is always open", `<beginGuard operation="conjunct"/>` + aThenB + record + closes, "A1 B1 A2 C1 B2 A3 B3 C2", "A1 B1|A3 B3"},
		{"with no endGuard a match closes it", opens + anyA + record, "A1 O1 A2 A3 O2 A4", "A2|A4"},
	} {
		t.Run(c.name, func(t *testing.T) { given(c.body, c.events).Expect(t, strings.Split(c.want, "|")...) })
	}
}

func TestTheExampleSelects(t *testing.T) {
	c := given("", "K1,key=undo W1,window=opened K2,key=undo K3,key=redo W2,window=closed")
	c.Subscription = rule.Rule.Example
	c.Expect(t, "{count=1}")
}

func TestFaultsAreRefusedInPlace(t *testing.T) {
	for body, message := range map[string]string{
		opens + record + closes:                                          `test.xml:1:1: <rule> needs at least one <pattern>`,
		opens + anyA + closes:                                            `<rule> needs the parameter "action"`,
		"<endGuard/>" + anyA + record + "\n" + closes:                    `test.xml:2:1: <rule> has <endGuard> more than once`,
		anyA + `<action operation="print"/>`:                             `"print" is not one of count, record, e-mail`,
		anyA + "<action operation='count'\nsubject='x'/>":                `test.xml:2:1: "subject" is only for the action "e-mail"`,
		anyA + "\n<action operation='e-mail'/>":                          `test.xml:2:1: the action "e-mail" needs the mail service`,
		`<pattern operation="disjunct">` + opens + `</pattern>` + record: `<beginGuard> may stand only inside <rule>`,
	} {
		given(body, "").ExpectRefusal(t, message)
	}
}

func TestAnOpenRuleSaysWhatItWaitsFor(t *testing.T) {
	got := given(opens+aThenB+record+closes, "O1 A1 B1").Waiting(t)
	if want := []string{"opened by O1, matches so far: 1, waits for <endGuard>", "recorded A1 B1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func manyAs(n int) string {
	var ids []string
	for i := range n {
		ids = append(ids, fmt.Sprint("A", i))
	}
	return strings.Join(ids, " ")
}

func TestPastTheBudgetARuleStaysOpen(t *testing.T) {
	const matches = 200
	budgeted := func(action string) []core.Notification {
		c := given(opens+anyA+action+closes, "O1 "+manyAs(matches)+" C1")
		c.Subscription = `<subscription memory="8KiB">` + c.Subscription + `</subscription>`
		return c.Replay(t)
	}
	got := budgeted(record)
	if len(got) != 2 || got[0].Gap == 0 || int(got[0].Gap)+len(got[1].Events) != matches || got[1].Events[0].ID != fmt.Sprint("A", got[0].Gap) {
		t.Errorf("the record is %q", operatortest.Show(got))
	}
	if got := operatortest.Show(budgeted(counting)); !slices.Equal(got, []string{"{count=200}"}) {
		t.Errorf("the count is %q", got)
	}
}
