package correlation_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/operatortest"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/subscription/rule"
	"github.com/espalier-pubsub/espalier/plugins/subscription/window"
)

var plan = operatortest.Plan(correlation.Or, correlation.And, correlation.Then, correlation.Sequence, correlation.Not,
	correlation.Repeat, correlation.Pattern, window.Window, rule.Rule)

func given(subscription, events string) operatortest.Case {
	return operatortest.Case{Plan: plan, Subscription: subscription, Events: events}
}

const above = `<filter><GT name="v" ref="a.v"/></filter>`

// These are the corners that the worked cases leave out.
func TestOperatorsSelect(t *testing.T) {
	for _, c := range []struct{ name, subscription, events, want string }{
		{"a step that is taken is exempt from not", `<then>[A]<not>[BC]</not>[C]</then>`, "A1 C1 A2 B1 C2", "A1 C1"},
		{"a step that comes too early is not exempt", `<then after="2s">[A]<not>[C]</not>[C]</then>`, "A1 C1 C2 A2 C3@6", "A2 C3"},
		{"not holds until a nested step is complete", `<then>[A]<not>[X]</not><then>[B][C]</then></then>`, "A1 B1 X1 C1 A2 B2 C2", "A2 B2 C2"},
		{"not ignores a match that began before the run", `<then>[A]<not><then>[X][Y]</then></not>[B]</then>`, "X1 A1 Y1 B1 A2 X2 Y2 B2", "A1 B1"},
		{"each of two nots ends a run", `<then>[A]<not>[X]</not><not>[Y]</not>[B]</then>`, "A1 X1 A2 Y1 A3 B1", "A3 B1"},
		{"a heartbeat that stops", `<sequence within="3s" by="host">[H]<not>[H]</not></sequence>`,
			"H1,host=x H2,host=y H3,host=x H4@5,host=x", "H2|H4"},
		{"an absence stands at its deadline", `<then><then within="2s">[A]<not>[X]</not></then>[B]</then>`, "A1 B1 B2", "A1 B2"},
		{"the latest of the absences of one instant", `<then within="2s" emit="latest" by="k">[A]<not>[X]</not></then>`,
			"A1@1,k=1 A2@1,k=2 A3@1,k=1", "A2|A3"},
		{"the latest run may expire before an older one", `<then within="4s" emit="latest"><or><then>[A][B]</then>[C]</or>[D]</then>`, "A1 C1 B1 D1@5", "C1 D1"},
		{"the event that completes a single run starts none", `<sequence>[A][A]</sequence>`, "A1 A2 A3 A4 A5", "A1 A2|A3 A4"},
		{"a run takes the match that began first", `<then>[A]<then>[B][C]</then></then>`, "B1 A1 B2 B3 C1", "A1 B2 C1"},
		{"events of one instant keep their order", `<then>[A][B]</then>`, "B1@1 A1@1 B2@1", "A1 B2"},
		{"nested matches interleave in and", `<and mode="single"><then>[A][B]</then><then>[C][D]</then></and>`, "A1 C1 B1 D1", "A1 C1 B1 D1"},
		{"nested matches share no event in and", `<and mode="single"><then>[A][B]</then><then>[A][C]</then></and>`, "A1 B1 C1 A2 C2", "A1 B1 A2 C2"},
		{"within counts from an early beginning", `<and within="3s" mode="single"><then>[A][B]</then>[C]</and>`, "A1 C1@3 B1@4 A2@4 B2@5", "C1 A2 B2"},
		{"and moves events between five children", `<and>[ABCDE][ABCD][ABC][AB][A]</and>`, "E1 A1 B1 E2 C1 D1", "E1 A1 B1 C1 D1|A1 B1 E2 C1 D1"},
		{"a reference in and looks forwards too", `<and mode="single"><filter as="a"><EQ name="kind" value="A"/></filter>` + above + `</and>`,
			"B1,v=5 A1,v=7 A2,v=3", "B1 A2"},
		{"a reference inside not", `<then within="5s"><filter as="a"><EQ name="kind" value="A"/></filter><not>` + above + `</not></then>`,
			"A1,v=5 A2,v=7 B1,v=6", "A2"},
		{"a reference inside or", `<sequence><filter as="a"/><or>` + above + `[X]</or></sequence>`, "A1,v=5 A2,v=1 A3,v=6 A4,v=9 X1", "A1 A3|A4 X1"},
		{"a name stands for a match's last event", `<then><then as="a">[A][B]</then>` + above + `</then>`, "A1,v=1 B1,v=5 C1,v=3 C2,v=6", "A1 B1 C2"},
		{"equal numbers are one key", `<then by="k">[A][B]</then>`, `A1,k=30 B1,k="30" B2,k=3e1`, "A1 B2"},
		{"long serial numbers are keys of their own", `<then by="k"><filter/><filter/></then>`,
			`<events><event id="A1"><k>89470000000000000001</k></event><event id="A2"><k>89470000000000000002</k></event>` +
				`<event id="A3"><k>89470000000000000001</k></event></events>`, "A1 A3"},
		{"the parts of a key do not run together", `<then by="p q">[A][B]</then>`, "A1,p=ab,q=c B1,p=a,q=bc B2,p=ab B3,p=ab,q=c", "A1 B3"},
		{"by reads the envelope", `<then by="@topic.2">[A][B]</then>`, "A1,@topic=/s/1/x B1,@topic=/s/2/x B2,@topic=s/1/y", "A1 B2"},
		{"repeat forgets a match when it is within old", `<repeat min="2" within="2s">[A]</repeat>`, "A1 A2@3 A3@4 A4@4", "A2 A3|A2 A3 A4"},
		{"a disjunct", `<pattern operation="disjunct">[AB][B]</pattern>`, "A1 B1 C1", "A1|B1"},
		{"a conjunct", `<pattern operation="conjunct">[A][B]</pattern>`, "B1 B2 A1 A2", "B1 A1"},
		{"a pattern takes a sequence's parameters and steps", `<pattern operation="sequence" within="2s">[A]<not>[B]</not></pattern>`, "A1 B1 A2 A3", "A2"},
	} {
		t.Run(c.name, func(t *testing.T) { given(c.subscription, c.events).Expect(t, strings.Split(c.want, "|")...) })
	}
}

func TestFaultsAreRefusedInPlace(t *testing.T) {
	for subscription, message := range map[string]string{
		`<then><not>[A]</not>[B]</then>`:                                          `test.xml:1:7: <not> cannot be the first step`,
		"<then>[A]\n<not>[B]</not></then>":                                        `test.xml:2:1: <then> ends with <not>, so it needs "within"`,
		"<then>[A]<not><filter as='a'/></not>\n" + above + "</then>":              `test.xml:2:1: the step "a" is part of a <not>`,
		"<pattern operation='disjunct'><filter as='a'/>\n" + above + "</pattern>": `test.xml:2:1: one alternative of a disjunct cannot refer to another`,
		"<and>[A]\n<not>[B]</not></and>":                                          `test.xml:2:1: <not> may stand only inside <then>`,
		"<pattern operation='conjunct'>[A]\n<not>[B]</not></pattern>":             `test.xml:2:1: <not> is a step of a sequence`,
		`<pattern operation="disjunct" within="1s">[A]</pattern>`:                 `test.xml:1:31: a disjunct keeps no runs, so it takes no "within"`,
		`<then by=" ">[A][B]</then>`:                                              `test.xml:1:7: "by" names no attribute`,
		`<and by="a,b">[A][B]</and>`:                                              `test.xml:1:6: "by" separates its attributes with spaces`,
		`<repeat by="a b c d e f g h i j k l m n o p q" min="2">[A]</repeat>`:     `test.xml:1:9: "by" may name 16 attributes at most, not 17`,
		`<repeat by="a a" min="2">[A]</repeat>`:                                   `test.xml:1:9: "by" names an attribute twice`,
		`<then withn="5">[A][B]</then>`:                                           `did you mean "within"`,
		`<then within="0">[A][B]</then>`:                                          `must be above zero`,
		"<and>" + strings.Repeat("[A]", 65) + "</and>":                            `test.xml:1:1: <and> joins at most 64 children, but has 65`,
		`<then>` + above + `<filter as="a"/></then>`:                              `no earlier step`,
	} {
		given(subscription, "").ExpectRefusal(t, message)
	}
}

func TestAndTakesAsManyChildrenAsItAllows(t *testing.T) {
	var ids []string
	for i := range 64 {
		ids = append(ids, fmt.Sprint("A", i))
	}
	all := strings.Join(ids, " ")
	c := given("<and>"+strings.Repeat("[A]", len(ids))+"</and>", all)
	if got := operatortest.Show(c.Replay(t)); !slices.Equal(got, []string{all}) {
		t.Errorf("got %q", got)
	}
}

func TestRunsSayWhatTheyWaitFor(t *testing.T) {
	for _, c := range []struct{ subscription, events, want string }{
		{`<then by="host">[A][B]<or>[C]</or></then>`, "A1,host=x B1,host=x A2,host=7",
			`host="x": holds A1 B1, waits for step 3 <or>|host=7: holds A2, waits for step 2 <filter>`},
		{`<then after="2s">[A]<not>[X]</not>[B]</then>`, "A1",
			"holds A1, waits for step 3 <filter> from 1970-01-01T00:00:03Z, ends on a match of step 2 <not>"},
		{`<then within="2s">[A]<not>[X]</not></then>`, "A1", "holds A1, waits for its time to be up, ends on a match of step 2 <not>"},
		{`<and mode="single">[A][B][C]</and>`, "B1", "holds B1, covers 1 of 3 steps, waits for step 1 <filter> or step 3 <filter>"},
		{`<repeat min="3">[A]</repeat>`, "A1 A2", "holds A1, recent match 1 (3 needed)|holds A2, recent match 2 (3 needed)"},
		{`<then><repeat min="9">[A]</repeat>[B]</then>`, "A1 A2 A3 A4 A5 A6 A7 A8 A9",
			"holds A1 A2 A3 A4 A5 A6 A7 … A9 (9 events), waits for step 2 <filter>"},
	} {
		if got := strings.Join(given(c.subscription, c.events).Waiting(t), "|"); got != c.want {
			t.Errorf("%s\ngot  %s\nwant %s", c.subscription, got, c.want)
		}
	}
}

func TestNothingIsKeptOnceRunsAreOver(t *testing.T) {
	for _, subscription := range []string{
		`<then by="k" within="5s">[A][B][C]</then>`, `<and by="k" within="5s">[A][B][C][D][E]</and>`, `<repeat by="k" min="2" within="5s">[AB]</repeat>`,
	} {
		const events = "A1,k=1 A2,k=2 B1,k=1 C1,k=1"
		if len(given(subscription, events).Waiting(t)) == 0 {
			t.Errorf("%s holds nothing while runs are open", subscription)
		}
		if left := given(subscription, events+" X1@60").Waiting(t); len(left) > 0 {
			t.Errorf("%s still holds %q", subscription, left)
		}
	}
}

func TestPastTheBudgetTheOldestRunsGoWithAGapNotice(t *testing.T) {
	const runs = 100
	var starts, ends []string
	for i := range runs {
		starts, ends = append(starts, fmt.Sprintf("A%d,k=%d", i, i)), append(ends, fmt.Sprintf("B%d,k=%d", i, i))
	}
	c := given(`<subscription memory="16KiB"><then by="k">[A][B]</then></subscription>`, strings.Join(append(starts, ends...), " "))
	for _, notifications := range [][]core.Notification{c.Replay(t), c.Live(t)} {
		next := 0
		for _, n := range notifications {
			if n.Gap > 0 {
				next += int(n.Gap)
			} else if got, want := n.Events[0].ID, fmt.Sprint("A", next); got != want {
				t.Fatalf("got the run of %s, want that of %s", got, want)
			} else {
				next++
			}
		}
		if first, last := notifications[0], notifications[len(notifications)-1]; next != runs || first.Gap == 0 || last.Gap != 0 {
			t.Errorf("%d of %d runs are accounted for in %q", next, runs, operatortest.Show(notifications))
		}
	}
}

func TestALongBurstIsOneAlertWithinASmallBudget(t *testing.T) {
	const failures = 1000
	got := given(`<subscription memory="2MiB"><then within="2m" emit="latest"><repeat min="5" within="1m">[F]</repeat>[S]</then></subscription>`,
		strings.Repeat("F@1 ", failures)+"S").Replay(t)
	if len(got) != 1 || len(got[0].Events) != failures+1 {
		t.Errorf("got %d notifications, the first with %d events and a gap of %d", len(got), len(got[0].Events), got[0].Gap)
	}
}

func TestAnAbsenceAfterAReplayIsUnobserved(t *testing.T) {
	got := given(`<then within="2s">[A]<not>[B]</not></then>`, "A1 A2@5").Replay(t)
	if len(got) != 2 || got[0].Unobserved || !got[1].Unobserved {
		t.Errorf("got %+v", got)
	}
}

func TestExamplesSelect(t *testing.T) {
	for _, c := range []struct {
		operator     core.Operator
		events, want string
	}{
		{correlation.Or, "P1,price=5 P2,price=50 P3,price=500", "P1|P3"},
		{correlation.And, "T1,room=1,celsius=70 S1,room=2,smoke=true S2,room=1,smoke=true", "T1 S2"},
		{correlation.Then, "P1,symbol=X,price=5 P2,symbol=Y,price=9 P3,symbol=X,price=6", "P1 P3"},
		{correlation.Sequence, "D1,door=open D2,door=open D3,door=shut", "D1 D3"},
		{correlation.Not, "O1,order=1,state=placed O2,order=2,state=placed O3,order=1,state=paid", "O2"},
		{correlation.Repeat, strings.Repeat("F,ip=a,login=failed ", 5), "F F F F F"},
		{correlation.Pattern, "M1,item=Print M2,menu=File M3,item=Print", "M2 M3"},
	} {
		t.Run(c.operator.Tag, func(t *testing.T) { given(c.operator.Example, c.events).Expect(t, strings.Split(c.want, "|")...) })
	}
}
