package parser_test

import (
	"errors"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

func TestNotifications(t *testing.T) {
	events := mustRead(t, "", `{"@id":"e1","@topic":"/q","@time":1500,"price":101.5} {"o":{"s":"12"}}`)
	for _, c := range []struct {
		n               core.Notification
		json, xml, text string
	}{{
		core.Notification{Subscription: "s1", Cursor: core.Cursor{Epoch: "x", Position: 7}, Events: events[:1]},
		`{"subscription":"s1","cursor":"x.7","events":[{"@id":"e1","@topic":"/q","@time":"1970-01-01T00:00:01.5Z","price":101.5}]}`,
		`<notification subscription="s1" cursor="x.7"><event id="e1" topic="/q" time="1970-01-01T00:00:01.5Z">` +
			`<attribute name="price" type="float">101.5</attribute></event></notification>`,
		`[s1] 1970-01-01T00:00:01.500Z /q price=101.5 @id=e1`,
	}, {
		core.Notification{Subscription: "s1", Unobserved: true, Events: []*core.Event{events[1], {}}},
		`{"subscription":"s1","events":[{"o":{"s":"12"}},{}],"unobserved":true}`,
		`<notification subscription="s1" unobserved="true"><event><attribute name="o" type="record">` +
			`<attribute name="s" type="string">12</attribute></attribute></event><event></event></notification>`,
		"[s1] (unobserved) 2 events\n  o.s=\"12\"\n ",
	}, {
		core.Notification{Subscription: "s1", Gap: 120, Reason: "slow subscriber"},
		`{"subscription":"s1","gap":120,"reason":"slow subscriber"}`,
		`<notification subscription="s1" gap="120" reason="slow subscriber"/>`,
		`[s1] gap: 120 lost (slow subscriber)`,
	}, {
		core.Notification{Subscription: "\"<\n", Gap: core.UnknownCount, Reason: "\u009b2J"},
		`{"subscription":"\"<\n","gap":-1,"reason":"\u009b2J"}`,
		`<notification subscription="&quot;&lt;&#10;" gap="-1" reason="&#155;2J"/>`,
		`["\"<\n"] gap: an unknown number lost ("\u009b2J")`,
	}} {
		checkText(t, string(parser.AppendNotificationJSON([]byte("kept"), c.n)), "kept"+c.json)
		checkText(t, string(parser.AppendNotificationXML([]byte("kept"), c.n)), "kept"+c.xml)
		checkText(t, string(parser.AppendNotificationText([]byte("kept"), c.n)), "kept"+c.text)
	}
}

func TestTextCannotDriveTheTerminal(t *testing.T) {
	events := mustRead(t, "", `{"@topic":"\r","@id":"\u202e","a\n":"\u001b[2J","b":"x y=z","c":{"@bytes":"Gw"},"@body":"\u0007"}`)
	checkText(t, string(parser.AppendNotificationText(nil, core.Notification{Subscription: "s", Events: events})),
		`[s] "\r" "a\n"="\x1b[2J" b="x y=z" c=0x1b @id="\u202e" @body="\a" (1 bytes)`)
}

func TestFurtherSubscribersCostNoAllocation(t *testing.T) {
	n := core.Notification{Subscription: "s", Cursor: core.Cursor{Epoch: "x", Position: 1}, Events: mustRead(t, "", quoteJSON)}
	line := make([]byte, 0, 4096)
	if allocs := testing.AllocsPerRun(100, func() { parser.AppendNotificationXML(parser.AppendNotificationJSON(line, n), n) }); allocs != 0 {
		t.Errorf("%v allocations for each subscriber", allocs)
	}
}

func TestErrorReplies(t *testing.T) {
	placed := core.Position{File: "f", Line: 3, Column: 5}.Errorf(core.CodeUnknownTag, `no "<x>"`)
	const members, attrs = `"code":"unknown-tag","message":"no \"<x>\"","file":"f","line":3,"column":5`,
		` code="unknown-tag" file="f" line="3" column="5">no &quot;&lt;x&gt;&quot;`
	checkText(t, string(parser.AppendErrorJSON(nil, placed)), `{"error":{`+members+`}}`)
	checkText(t, string(parser.AppendElement(nil, parser.ErrorElement(placed))), `<error`+attrs+`</error>`)

	both := errors.Join(placed, errors.New("plain"))
	checkText(t, string(parser.AppendErrorJSON(nil, both)),
		`{"error":{`+members+`,"problems":[{`+members+`},{"code":"rejected","message":"plain"}]}}`)
	checkText(t, string(parser.AppendElement(nil, parser.ErrorElement(both))),
		`<error`+attrs+`<problem`+attrs+`</problem><problem code="rejected">plain</problem></error>`)
}
