package explain_test

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/explain"
)

type failer interface{ Fatal(...any) }

// pairUp is an outsider's operator that has no code for traces.
var pairUp = core.Operator{
	Tag: "pairUp", Params: core.Params{core.String("by"), core.String("key").Secret()}, Children: core.ExactlyOne,
	New: func(b *core.Build) (core.Node, error) {
		type half struct {
			first core.Match
			tries int
		}
		waiting := core.NewTable[half](b)
		return core.EachMatch(func(m core.Match) {
			key := m.Last().Get(b.String("by")).String()
			if e := waiting.First(key); e != nil {
				b.Emit(core.Join(e.Get().first, m))
				e.Remove()
			} else {
				waiting.Add(key, half{m, 1}).SetDeadline(b.Now(), 5e9)
			}
		}), nil
	},
}

func stepsOf(t failer, subscription string, events ...*core.Event) (steps []explain.Step) {
	replay, err := core.NewReplay(core.Select(standard.Pack, pairUp))
	if err != nil {
		t.Fatal(err)
	}
	source, err := parser.Subscription("", []byte(subscription), core.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	s, err := replay.Subscribe(source, func(core.Notification) {})
	if err != nil {
		t.Fatal(err)
	}
	s.Trace(func(trace core.Trace) { steps = append(steps, explain.Step{Trace: trace, Subscription: "s"}) })
	for _, e := range events {
		if _, err := replay.Publish(e); err != nil {
			t.Fatal(err)
		}
	}
	return steps
}

func read(t *testing.T, lines string) (events []*core.Event) {
	for reader := parser.Events(strings.NewReader(lines), core.Input{}); ; {
		e, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return events
		} else if err != nil {
			t.Fatal(err)
		}
		events = append(events, e)
	}
}

func TestText(t *testing.T) {
	for name, c := range map[string]struct{ subscription, events, want string }{
		"the clause that failed, and what it saw": {
			`<filter><topic>/q</topic><GT name="price" value="100"/><EQ name="tags" value="c"/><ABSENT name="test"/><ANY name="total"/></filter>`,
			`{"@topic":"/q","price":99.5,"tags":["a",2,"3"],"order":{"Total":1}}`, `
✗ filter
├─ ✓ topic pattern="/q": saw "q"
├─ ✗ GT name="price" value="100": saw 99.5
├─ ✗ EQ name="tags" value="c": saw "a", 2, the string "3"
├─ ✓ ABSENT name="test": the event has no "test"
└─ ✗ ANY name="total": the event has no "total", but it has "order.Total"`},
		"a body that XPath cannot read": {
			`<xpath>/a</xpath>`, `{"@body":"<a>\n<b></a>"} {"@body":"<a>"} {"@body":"<a","@contentType":"text/plain"} {}`, `
✗ xpath expression="/a"
└─ ! the body is not well formed: line 2 has an end tag "a" where none of that name is due
event 1970-01-01T00:00:00.000Z @id=replay-2 @body="<a>" (3 bytes)
✗ xpath expression="/a"
└─ ! the body is not well formed: the element "a" is never closed
event 1970-01-01T00:00:00.000Z @id=replay-3 @contentType=text/plain @body="<a" (2 bytes)
✗ xpath expression="/a"
└─ ! the event has no XML body
`},
		"a match that lacks the key of then": {
			`<then by="host port"><filter/><filter/></then>`, `{"@id":"a","host":"x"}`,
			"├─ ✓ 2. filter\n└─ ! ignores a, which has no \"port\"\n"},
		"a match that lacks the key of repeat": {
			`<repeat by="host" min="2" within="1s"><filter/></repeat>`, `{"@id":"a"}`, `! ignores a, which has no "host"`},
		"a match that lacks the key of window": {
			`<window by="host" count="2"><filter/><count as="n"/></window>`, `{"@id":"a"}`, `! ignores a, which has no "host"`},
		"an outsider's state, without its secret": {
			`<pairUp by="host" key="hunter2"><require>host</require></pairUp>`,
			`{"@id":"a","@time":0,"host":"x"} {"@id":"b","@time":1000,"host":"y"} {"@id":"c","@time":3000,"host":"x"}`, `
✓ pairUp by="host"
├─ ✓ require name="host": saw "x"
├─ ↑ emits a c
└─ … "y": {first=[b] tries=1}; 3s left`},
		"an operator that refuses one result and emits another": {
			`<window size="1s" by="k"><require>k</require><count as="n"/><having><GT name="n" value="1"/></having></window>`,
			`{"@time":0,"k":"a"} {"k":"b"} {"k":"b"} {"@time":1000}`, `
✓ window size="1s" by="k"
├─ · require
├─ ✗ GT name="n" value="1": saw 1
├─ ✓ GT name="n" value="1": saw 2
└─ ↑ emits `},
		"a value that looks like a reference": {
			`<then><filter as="a"/><filter><EQ name=' ref="a.x"' ref="a.n"/></filter></then>`,
			`{"@id":"a","n":1,"x":2} {"@id":"b"}`, "└─ ✗ for the run a, where a.n is 1\n"},
	} {
		t.Run(name, func(t *testing.T) {
			var text []byte
			for _, step := range stepsOf(t, c.subscription, read(t, c.events)...) {
				text = append(step.AppendText(text, false), '\n')
			}
			if got := string(text); !strings.Contains(got, c.want) {
				t.Errorf("got\n%s\nwant%s", got, c.want)
			}
		})
	}
}

func TestLongListsAreCutAndCounted(t *testing.T) {
	steps := stepsOf(t, `<then><require>a</require><require>b</require></then>`, read(t, strings.Repeat(`{"a":1}`, 50)+`{"b":1}`)...)
	for i, want := range map[int]string{49: "└─ … and 30 more", 50: "└─ ↑ and 30 more"} {
		if got := string(steps[i].AppendText(nil, false)); !strings.HasSuffix(got, want) || strings.Count(got, "\n") != 24 {
			t.Errorf("got\n%s\nwant it to end in %s", got, want)
		}
	}
	steps = stepsOf(t, `<repeat min="50" within="1h"><filter/></repeat>`, read(t, strings.Repeat(`{}`, 50))...)
	if got := string(steps[49].AppendJSON(nil)); !strings.Contains(got, `"more":30`) {
		t.Errorf("got %s", got)
	}
}

func TestJSONKeepsIntegersExact(t *testing.T) {
	step := stepsOf(t, `<filter><LT name="n" value="0"/></filter>`, read(t, `{"@id":"a","@time":1000,"n":9007199254740993}`)...)[0]
	const want = `> {"subscription":"s","step":1,"time":"1970-01-01T00:00:01Z","event":{"@id":"a","@time":"1970-01-01T00:00:01Z","n":9007199254740993},` +
		`"tree":{"label":"filter","line":1,"column":1,"verdict":"failed","conditions":[{"label":"LT name=\"n\" value=\"0\"","verdict":"failed",` +
		`"attribute":"n","saw":[{"type":"int","value":"9007199254740993"}]}]}}`
	if got := string(step.AppendJSON([]byte("> "))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestUsersTextStaysTextInEveryFormat(t *testing.T) {
	hostile := rapid.StringOfN(rapid.RuneFrom([]rune("a \"'<>&\\\n\r\t\x1b\x07\u009b\u202e\u2028é]")), 1, 12, -1)
	rapid.Check(t, func(t *rapid.T) {
		value := hostile.Draw(t, "value")
		event := &core.Event{ID: hostile.Draw(t, "id"), Fields: []core.Field{{Name: "host", Value: core.StringValue(value)}}}
		step := stepsOf(t, `<pairUp by="host"><require>host</require></pairUp>`, event)[0]
		step.From = core.Position{File: hostile.Draw(t, "file"), Line: 1}

		lines := strings.Split(string(step.AppendText(nil, false)), "\n")
		if len(lines) != 4 || strings.ContainsFunc(strings.Join(lines, ""), func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("the text is %q", lines)
		}
		var decoded struct {
			Tree struct {
				Children []struct {
					Conditions []struct{ Saw []struct{ Value string } }
				}
			}
		}
		line := step.AppendJSON(nil)
		if err := json.Unmarshal(line, &decoded); err != nil || decoded.Tree.Children[0].Conditions[0].Saw[0].Value != value {
			t.Errorf("%v in %s", err, line)
		}
		if line = step.AppendXML(nil); xml.Unmarshal(line, new(struct{})) != nil || strings.ContainsAny(string(line), "\n\x1b") {
			t.Errorf("the XML is %q", line)
		}
	})
}
