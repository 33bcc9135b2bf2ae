package xpath

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/leaftest"
)

func inTags(cases map[string]string) map[string]string {
	documents := map[string]string{}
	for expression, want := range cases {
		documents["<xpath><![CDATA["+expression+"]]></xpath>"] = want
	}
	return documents
}

func TestSelectsByBody(t *testing.T) {
	const events = `<event id="small"><body><order id="1"><total>12</total></order></body></event>
		<event id="large" xmlns:o="urn:o"><n>1</n><body contentType="text/xml"><o:order o:id="2"><o:total>
			120
		</o:total><note xml:space="preserve"> a </note></o:order></body></event>
		<event id="two"><body><a/><order><total>5</total></order></body></event>
		<event id="record"><order><total>500</total></order></event>
		<event id="text"><body contentType="text/plain">&lt;order/></body></event>
		<event id="broken"><body contentType="application/xml">&lt;order>&lt;/a></body></event>`
	want := inTags(map[string]string{
		`/order`:                           "small large two",
		`/Order`:                           "",
		`/any:order/@id = 2`:               "large",
		`order[total = '120']`:             "large",
		`namespace-uri(/*) = 'urn:o'`:      "large",
		`//note = ' a '`:                   "large",
		`count(/*) = 2`:                    "two",
		`not(//missing)`:                   "small large two",
		`ends-with(/order/total, '2')`:     "small",
		`100 < //total or '5' = //*:total`: "large two",
	})
	want[XPath.Example] = "large"
	want[`<filter><ANY name="n"/><xpath expression="//total"/></filter>`] = "large"
	leaftest.Expect(t, events, want, XPath)
}

func TestReadsBodiesAsPeopleSaveThem(t *testing.T) {
	var events, ids []string
	for _, body := range [][2]string{
		{"plain", "<city>Åre</city>"},
		{"marked", "\xef\xbb\xbf<?xml version='1.0'?>\r\n<!DOCTYPE city SYSTEM 'city.dtd'>\r\n<city>\r\n  Åre\r\n</city>\r\n"},
		{"latin", "<?xml version='1.0' encoding='ISO-8859-1'?><city>\xc5re</city>"},
		{"wide", "\xff\xfe<\x00c\x00i\x00t\x00y\x00>\x00\xc5\x00r\x00e\x00<\x00/\x00c\x00i\x00t\x00y\x00>\x00"},
		{"pieces", "<city>&#197;<![CDATA[r]]>e</city>"},
	} {
		ids = append(ids, body[0])
		events = append(events, `{"@id":"`+body[0]+`","@bodyBase64":"`+base64.StdEncoding.EncodeToString([]byte(body[1]))+`"}`)
	}
	events = append(events, `{"@id":"entity","@body":"<!DOCTYPE city [<!ENTITY c 'Åre'>]><city>&c;</city>"}`, `{"@id":"cut","@body":"<city>Åre"}`)
	leaftest.Expect(t, strings.Join(events, "\n"), inTags(map[string]string{`/city/text() = 'Åre'`: strings.Join(ids, " ")}), XPath)
}

func TestRefusalsNameThePlace(t *testing.T) {
	leaftest.ExpectRefusals(t, inTags(map[string]string{
		`/order/city Oslo`:               `s.xml:1:1: at character 13 of the XPath expression: expected an operator or the end, but found "Oslo"`,
		`/order[total > ]`:               `at character 16 of the XPath expression: expected a name or a value, but found "]"`,
		`/order[1`:                       `expected "]", but it ends`,
		`/é = 'x`:                        "at character 6 of the XPath expression: this string has no closing quote",
		`contain(a, 'b')`:                `unknown function "contain"; did you mean "contains"?`,
		`descend::a`:                     `did you mean "descendant"?`,
		`contains(a)`:                    "contains() has too few arguments: it takes at least 2",
		`not(a, b)`:                      "not() has too many arguments: it takes at most 1",
		`count('a')`:                     "at character 7 of the XPath expression: count() needs nodes",
		`a | 1`:                          `"|" needs nodes`,
		`'a'/b`:                          `"/" needs nodes`,
		`a = $limit`:                     "there are no variables",
		``:                               `needs the parameter "expression"`,
		strings.Repeat("(", 100):         "nest more than 64 deep",
		strings.Repeat("a|", 9000) + "a": "over the limit of 16",
	}), XPath)
}

func TestCostlyExpressionsEndOnlyTheirSubscription(t *testing.T) {
	if testing.Short() {
		t.Skip("the bodies are large")
	}
	plan := leaftest.Plan(XPath)
	plan.Limits.Evaluation = 20 * time.Millisecond
	wide := "<r>" + strings.Repeat("<a>1</a>", 30_000) + "</r>"
	deep := strings.Repeat("<a>", 30_000) + strings.Repeat("x", 500_000) + strings.Repeat("</a>", 30_000)
	for _, c := range []struct{ expression, body string }{
		{`//*[count(//*[count(//*) > 0]) > 0]`, wide},
		{`//a/following::a`, wide},
		{`//a != //a`, wide},
		{`//a > //a`, wide},
		{`//a[translate(., 'x', 'y') = 'z']`, deep},
		{`//a//a//a`, deep},
		{`//a/preceding::a`, deep},
	} {
		leaftest.ExpectIsolated(t, plan, "<xpath>"+c.expression+"</xpath>", &core.Event{Body: []byte(c.body)}, "<limits evaluation>")
	}
	leaftest.ExpectIsolated(t, leaftest.Plan(XPath), "<xpath>concat(., ., ., .)</xpath>", &core.Event{Body: []byte(deep)}, "concat() in <xpath>")
}

type unlimited struct{}

func (unlimited) Spend(int)      {}
func (unlimited) Fail(err error) { panic(err) }

func evaluate(t testing.TB, expression string, doc *document) bool {
	t.Helper()
	holds, err := compile(expression)
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return holds(focus{document: doc, budget: unlimited{}, position: 1, size: 1})
}

// Each is true by the rules of XPath 1.0, at an edge that the comparison with libxml2 does not reach.
func TestEdgesOfTheFunctions(t *testing.T) {
	doc, _ := readDocument([]byte(`<div xml:lang="en-GB" xmlns="urn:d"><mod xmlns="" and="3">2</mod><?do it?><or/></div>`))
	for _, expression := range []string{
		`div/mod mod 2 = 0 and div/mod/@and * div/mod div 2 = 3`, `-5 mod 2 = -1`, `- - 1 = 1`, `.5 + 1. = 1.5`, `2 - 1 - 1 = 0`,
		`string(1 div 0) = 'Infinity'`, `string(-1 div 0) = '-Infinity'`, `string(0 div 0) = 'NaN'`, `string(-0) = '0'`,
		`string(1e21) = '1000000000000000000000'`, `string(0.1 + 0.2) = '0.30000000000000004'`,
		`round(-2.5) = -2`, `1 div round(-0.2) < 0`, `round(1 div 0) = 1 div 0`, `round(0.49999999999999994) = 0`,
		`number('+1') != number('+1')`, `not(number('Infinity'))`, `not(number('0x10'))`, `number(' -1.50 ') = -1.5`,
		`substring('abcde', 0 div 0, 3) = ''`, `substring('abcde', -9, 1 div 0) = 'abcde'`, `substring('äöüß', 1.5, 2) = 'öü'`,
		`translate('aåb-', 'åaa-', 'xyz') = 'yxb'`, `string-length('äö') = 2`,
		`//or[lang('EN')] and not(//or[lang('e')]) and not(lang('en'))`,
		`namespace-uri(//or) = 'urn:d' and namespace-uri(//mod) = '' and name(div/@*) = 'xml:lang' and count(//@*) = 2`,
		`//processing-instruction('do') = 'it'`, `/ = 2`, `count(/ | /) = 1`, `count(/div/@*/following::*) = 2`,
	} {
		if !evaluate(t, expression, doc) {
			t.Errorf("%s is false", expression)
		}
	}
}

func FuzzExpressions(f *testing.F) {
	f.Add(`//a[@x = 1 or not(b)][last()]/following::*[1] | /`, `<a x="1"><b>t</b><!--c--><a/></a>`)
	f.Add(`substring(name(..), count(@*), sum(//text())) != string(-.5e1)`, `<p:a>1<b/></p:a>`)
	f.Fuzz(func(t *testing.T, expression, body string) {
		holds, err := compile(expression)
		doc, _ := readDocument([]byte(body))
		if err != nil || doc == nil || len(expression) > 60 || len(doc.nodes) > 12 {
			return
		}
		if holds(focus{document: doc, budget: unlimited{}, position: 1, size: 1}) == evaluate(t, "not("+expression+")", doc) {
			t.Errorf("%s agrees with its negation", expression)
		}
	})
}
