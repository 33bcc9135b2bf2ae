package link

import (
	"fmt"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

func TestPayloads(t *testing.T) {
	long := strings.Repeat("x", longestValue+1)
	for _, c := range []struct{ payload, contentType, want string }{
		{`{"a":1}`, "", `a=1 "" "";`},
		{`[{"a":1},{"a":2}]`, "", `a=1 "" "";a=2 "" "";`},
		{"a,b\n1,2\n", "text/csv", `a=1 b=2 "" "";`},
		{"\ufeff<event><a>1</a></event>\r\n", "", `a=1 "" "";`},
		{"21.5\r\n", "text/plain", `value=21.5 "21.5\r\n" "text/plain";`},
		{`[1,2]`, "", `value=[1,2] "[1,2]" "";`},
		{`[]`, "", `value=[] "[]" "";`},
		{`{"a":1}{"a":`, "", `value={"a":1}{"a": "{\"a\":1}{\"a\":" "";`},
		{`<order/>`, "", `value=<order/> "<order/>" "application/xml";`},
		{"\x1b[2J", "", `"\x1b[2J" "";`},
		{"caf\xe9", "", `"caf\xe9" "";`},
		{long, "", `"` + long + `" "";`},
		{"", "", `"" "";`},
	} {
		events, err := readPayload(new(parser.Payloads), nil, &Message{Payload: []byte(c.payload), ContentType: c.contentType}, core.Input{Limits: core.DefaultLimits()}, nil)
		got := ""
		for _, e := range events {
			e.Walk(func(name string, v core.Value) { got += name + "=" + v.String() + " " })
			got += fmt.Sprintf("%q %q;", e.Body, e.ContentType)
		}
		if err != nil || got != c.want {
			t.Errorf("%q: got %s and %v, want %s", c.payload, got, err, c.want)
		}
	}
}

func TestAPayloadPastALimitIsRefusedAndNotTakenRaw(t *testing.T) {
	limits := core.Limits{Depth: 3, Request: 4096}.OrDefaults()
	for payload, limit := range map[string]string{`{"a":{"b":{"c":{"d":{"e":1}}}}}`: "depth", strings.Repeat("{}", 100): "request"} {
		events, err := readPayload(new(parser.Payloads), nil, &Message{Payload: []byte(payload)}, core.Input{Limits: limits}, nil)
		if len(events) > 0 || core.CodeOf(err) != core.CodeTooLarge || !strings.Contains(err.Error(), limit) {
			t.Errorf("%s: got %d events and %v", payload, len(events), err)
		}
	}
}
