package parser_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

func TestEveryFormOfASubscription(t *testing.T) {
	for src, want := range map[string]string{
		`<a/>`:                                  `"" a `,
		`<Subscription><a/><b/></Subscription>`: `"" a+b `,
		`<subscribe name="n"><a/><b/><notification/></subscribe>`:                                                      `"n" a+b `,
		`<message><subscribe><subscription><a/></subscription><notification><p/></notification></subscribe></message>`: `"" a p`,
	} {
		source, err := parser.Subscription("s.xml", []byte(src), core.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		var tags []string
		for _, child := range source.Root.Children {
			tags = append(tags, child.Name)
		}
		policy := ""
		if source.Policy != nil {
			policy = source.Policy.Name
		}
		checkText(t, fmt.Sprintf("%q %s %s", source.Name, strings.Join(tags, "+"), policy), want)
		checkText(t, string(source.Text), src)
	}
}

func TestWhatIsNoSubscription(t *testing.T) {
	for src, want := range map[string]string{
		`<event/>`:                         `s.xml:1:1: expected a subscription, but this is <event>`,
		`<message><protocol/></message>`:   `s.xml:1:10: expected a subscription, but this is <protocol>`,
		`<message><subscibe/></message>`:   `s.xml:1:10: unknown tag <subscibe> in <message>; did you mean "subscribe"?`,
		`<message/>`:                       `s.xml:1:1: <message> holds exactly 1 child`,
		`<subscribe/>`:                     `s.xml:1:1: <subscribe> holds at least 1 child`,
		"<a>" + strings.Repeat(" ", 1<<20): `s.xml: the document's size is over the limit of 1MiB`,
		`<subscribe><subscription/><notifcation/></subscribe>`: `s.xml:1:27: <subscribe> holds one <subscription> and one <notification>, not also <notifcation>; did you mean "notification"?`,
	} {
		if _, err := parser.Subscription("s.xml", []byte(src), core.Limits{}); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEveryFormOfAProtocolMessage(t *testing.T) {
	for _, src := range []string{`<ping/>`, `<protocol><ping/></protocol>`, `<message><protocol><ping/></protocol></message>`} {
		protocol, err := parser.Protocol("p.xml", []byte(src), core.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		checkText(t, protocol.Name+" "+protocol.Children[0].Name, "protocol ping")
	}
}
