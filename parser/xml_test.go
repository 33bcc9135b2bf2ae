package parser_test

import (
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/parser"
)

func inEvent(content string) string { return "<event>" + content + "</event>" }

func TestThreeSpellingsOfOneEvent(t *testing.T) {
	const (
		open = `<event id="e1" topic="/quotes" time="2026-01-05T09:30:00Z">`
		want = `id:e1 topic:/quotes time:2026-01-05T09:30:00 symbol="ACME" price=101.5`
	)
	checkReads(t, "", []readCase{
		{"children", open + `<attribute><name>symbol</name><value type="yanceesString">ACME</value></attribute>
			<attribute><name>price</name><value type="sienaDouble">101.5</value></attribute></event>`, want},
		{"parameters", open + `<attribute name="symbol" type="string">ACME</attribute>
			<attribute name="price" type="float" value="101.5"/></event>`, want},
		{"JSON", `{"@id":"e1", "@topic":"/quotes", "@time":"2026-01-05T09:30:00Z", "symbol":"ACME", "price":101.5}`, want},
	})
}

func TestEveryTypeName(t *testing.T) {
	spellings := map[string]string{"string": `"10"`, "int": "10", "float": "10.0", "bytes": "0x10", "bool": "true"}
	for _, family := range []string{"yancees", "siena", "p:SIENA"} {
		for name, want := range map[string]string{
			"String": `"10"`, "Int": "10", "Long": "10", "Float": "10.0", "Double": "10.0", "HexBinary": "0x10", "Boolean": "true",
		} {
			spellings[family+name] = want
		}
	}
	for typ, want := range spellings {
		text := "10"
		if want == "true" {
			text = want
		}
		for _, form := range []string{
			`<attribute><name>a</name><value type="T">V</value></attribute>`,
			`<attribute><name>a</name><value xsi:type="T">V</value></attribute>`,
			`<attribute name="a" xsi:type="T">V</attribute>`, `<a type="T">V</a>`,
		} {
			src := inEvent(strings.NewReplacer("T", typ, "V", text).Replace(form))
			checkText(t, describe(mustRead(t, "", src)...), "a="+want)
		}
	}
}

var xmlReads = []readCase{
	{"empty", `<event/>`, ""},
	{"whole envelope", `<event id="i" topic="t" time="1500" recipient="q" publisher="p"/>`,
		"id:i topic:t time:1970-01-01T00:00:01.5 recipient:q publisher:p"},
	{"time with a space", `<event time="2026-01-05 09:30:00"/>`, "time:2026-01-05T09:30:00"},
	{"time with a zone", `<event time="2026-01-05T09:30:00+01:00"/>`, "time:2026-01-05T08:30:00"},

	{"untyped", inEvent(`<attribute name="a">007</attribute><attribute><name>b</name><value>1</value></attribute>`), "a=‹007› b=‹1›"},
	{"64 bits", inEvent(`<attribute name="a" type="int">-9223372036854775807</attribute>`), "a=-9223372036854775807"},
	{"value before name", inEvent(`<attribute><value type="int">1</value><name>a</name></attribute>`), "a=1"},
	{"several values", inEvent(`<attribute name="a" type="int"><value>1</value><value type="bool">1</value></attribute>`), "a=[1 true]"},
	{"nil", inEvent(`<a xsi:nil="true"/><attribute><name>b</name><value type="int" xsi:nil="true"/></attribute>`), "a=null b=null"},
	{"header and body", inEvent(`<header><attribute name="a">1</attribute></header><body><attribute name="b">2</attribute></body>`), "a=‹1› b=‹2›"},

	{"record", inEvent(`<order><total>12</total></order>`), "order={total=‹12›}"},
	{"repeats", inEvent(`<tag>a</tag><tag>b</tag>`), "tag=‹a› tag=‹b›"},
	{"record's parameters", inEvent(`<order no="7"><total currency="EUR">12</total></order>`), "order={no=‹7› total=‹12› total.currency=‹EUR›}"},
	{"type that is data", inEvent(`<phone type="mobile">5</phone>`), "phone=‹5› phone.type=‹mobile›"},
	{"undeclared text body", inEvent(`<body>hello</body>`), "body=‹hello›"},

	{"XML body", inEvent(`<body contentType="application/xml"> <a x='1'>&amp;<attribute/></a> </body>`),
		"contentType:application/xml body:<a x='1'>&amp;<attribute/></a>"},
	{"undeclared XML body", inEvent(`<body><a/></body>`), "contentType:application/xml body:<a/>"},
	{"text body", inEvent(`<body contentType="text/plain">a &lt; b</body>`), "contentType:text/plain body:a < b"},
	{"base64 body", inEvent("<body encoding='base64'>AP\n8=</body>"), "body:\x00\xff"},
	{"body keeps the namespaces it uses", `<events xmlns:p="urn:p" xmlns:q="urn:q"><event><body><p:a/></body></event></events>`,
		`contentType:application/xml body:<p:a xmlns:p="urn:p"/>`},

	{"prefixes", `<e:event xmlns="urn:x" xsi:schemaLocation="u v"><y:attribute y:name="a">1</y:attribute></e:event>`, "a=‹1›"},
	{"another prefix for xsi", `<event xmlns:s="http://www.w3.org/2001/XMLSchema-instance" s:schemaLocation="u"><a s:type="int">1</a></event>`, "a=1"},
	{"letter case", `<EVENT ID="Ab"><Attribute><NAME>Cd</NAME><Value TYPE="STRING">Ef</Value></Attribute><Gh>1</Gh></EVENT>`, `id:Ab Cd="Ef" Gh=‹1›`},
	{"trimmed", inEvent("<a>\n\t x  y \n</a><b>\u00a0</b>"), "a=‹x  y› b=‹\u00a0›"},
	{"preserved", `<event xml:space="preserve"> <a> x </a> <b xml:space="default"> y </b><c> </c></event>`, "a=‹ x › b=‹y› c=‹ ›"},
	{"line ends", inEvent("<a>1\r\n2\r3&#13;4</a><attribute name='b' value='1\r\n2&#10;3'/>"), "a=‹1\n2\n3\r4› b=‹1 2\n3›"},
	{"space written otherwise", "<events>&#13;\n<event><o>&#13;\n<a>1</a><![CDATA[ ]]></o></event></events>", "o={a=‹1›}"},
	{"comments and CDATA", inEvent(`<!-- c --><a>x<!-- c -->y<![CDATA[<&>]]><?pi ?>z</a>`), "a=‹xy<&>z›"},
	{"references", inEvent(`<é>&#233;&#x1F600;&lt;&gt;&amp;&quot;&apos;</é>`), `é=‹é😀<>&"'›`},
	{"blank lines first", "\r\n\r\n<?xml version='1.0'?>\r\n<event id='a'/>\r\n", "id:a"},
	{"DOCTYPE", `<!DOCTYPE event SYSTEM "no>such.dtd" [<!ELEMENT event ANY><!-- <!ENTITY -->]><event id="a"/>`, "id:a"},

	{"events", `<events> <event id="a"/> <!-- c --> <event id="b"></event> </events>`, "id:a | id:b"},
	{"joined files", "\ufeff<?xml version='1.0'?><event id='a'/>\n\ufeff<?xml version='1.0'?><event id='b'/>", "id:a | id:b"},
	{"message", `<message><publish><event id="a"/></publish></message>`, "id:a"},
	{"publish alone", `<publish><event id="a"/></publish>`, "id:a"},
}

func TestXMLEvents(t *testing.T) { checkReads(t, "e.xml", xmlReads) }

var xmlFaults = []faultCase{
	{"\n <evnt/>", "2:2", core.CodeUnknownTag, `did you mean "event"?`},
	{"<events>\r\n<event/>\r<evemt/>", "3:1", core.CodeUnknownTag, `did you mean "event"?`},
	{`<event id="é😀" topik="a"/>`, "1:16", core.CodeUnknownParameter, `did you mean "topic"?`},
	{`<events n="1"/>`, "1:9", core.CodeUnknownParameter, `"n"`},
	{inEvent(`<attribute namr="a"/>`), "1:19", core.CodeUnknownParameter, `did you mean "name"?`},
	{inEvent(`<attribute name="a"><valeu/></attribute>`), "1:28", core.CodeUnknownTag, `did you mean "value"?`},
	{inEvent(`<attribute><name>a</name><value type="int">1</value><x/></attribute>`), "1:60", core.CodeUnknownTag, `"x"`},
	{inEvent(`<attribute><name>a</name><value type="strng">1</value></attribute>`), "1:40", core.CodeBadValue, `did you mean "string"?`},
	{inEvent(`<attribute><name>a</name><value type="float">1,5</value></attribute>`), "1:33", core.CodeBadValue, "decimal point"},
	{inEvent(`<attribute><name>a</name><value type="int">1</value>2</attribute>`), "1:60", core.CodeBadStructure, `the text "2"`},
	{inEvent(`<a type="int">9223372036854775808</a>`), "1:8", core.CodeBadValue, "64 bits"},
	{inEvent(`<attribute>1</attribute>`), "1:8", core.CodeMissingParameter, "needs a name"},
	{inEvent(`<attribute><name>a</name></attribute>`), "1:8", core.CodeMissingParameter, "needs a <value>"},
	{inEvent(`<attribute name="a"><name>b</name></attribute>`), "1:28", core.CodeBadStructure, "second name"},
	{inEvent(`<attribute name="a" value="1"><value>2</value></attribute>`), "1:28", core.CodeBadStructure, "cannot have this one too"},
	{inEvent(`<attribute name="a" escaped="true">\x</attribute>`), "1:8", core.CodeBadValue, "no escape"},
	{inEvent(` stray`), "1:9", core.CodeBadStructure, `"stray"`},
	{inEvent(`<body><a/></body><body><b/></body>`), "1:25", core.CodeBadStructure, "body is given twice"},
	{inEvent(`<body encoding="hex">00</body>`), "1:14", core.CodeBadValue, "base64"},
	{inEvent(`<body contentType="a" lang="en"/>`), "1:30", core.CodeUnknownParameter, `"lang"`},
	{`<event time="5/1/2026"/>`, "1:8", core.CodeBadValue, "RFC 3339"},
	{`<event id="a" ID="b"/>`, "1:15", core.CodeBadStructure, "given twice"},

	{`<event id="a" id="b"/>`, "1:15", core.CodeSyntax, "given twice"},
	{"<event>\n<a>\n</event>", "3:1", core.CodeSyntax, `expected "</a>" for the tag opened on line 2`},
	{"<events>\n<event/>", "2:9", core.CodeSyntax, `"</events>"`},
	{"<event><a>cut", "1:14", core.CodeSyntax, "the end of the input"},
	{"<event/></event>", "1:9", core.CodeSyntax, "closes nothing"},
	{`<event id=a/>`, "1:11", core.CodeSyntax, "quotation marks"},
	{`<event id=“a”/>`, "1:11", core.CodeSyntax, "straight quotation marks"},
	{inEvent(`<a>R&D</a>`), "1:12", core.CodeSyntax, "&amp;"},
	{inEvent(`<a>1 < 2</a>`), "1:14", core.CodeSyntax, "&lt;"},
	{inEvent(`<a>&nbsp;</a>`), "1:11", core.CodeSyntax, "unknown entity"},
	{inEvent(`<a>&#0;</a>`), "1:11", core.CodeSyntax, "not a character"},
	{inEvent("<a>\x1b</a>"), "1:11", core.CodeSyntax, "U+001B"},
	{inEvent("<a>caf\xe9</a>"), "1:14", core.CodeSyntax, "0xE9 is not valid UTF-8"},
	{inEvent(`<a>]]></a>`), "1:11", core.CodeSyntax, "]]&gt;"},
	{inEvent(`<!-- a -- b -->`), "1:15", core.CodeSyntax, `"--"`},
	{`<!DOCTYPE e [<!ENTITY x SYSTEM "x.txt">]><event/>`, "1:14", core.CodeSyntax, "entity declarations"},
	{`<?xml version="1.0" encoding="KOI8-R"?><event/>`, "1:31", core.CodeSyntax, `"KOI8-R" is not supported`},
}

func TestXMLFaults(t *testing.T) { checkFaults(t, core.Input{Name: "e.xml"}, xmlFaults) }

func TestRecordsAnswerToDottedNames(t *testing.T) {
	for _, src := range []string{
		inEvent(`<order><total>12</total></order><order.total>13</order.total>`),
		`{"order":{"total":12,"note":null,"lines":[]},"order.total":13}`,
		`{"order":[{"total":12},{"total":[13]}]}`,
	} {
		var got []string
		mustRead(t, "", src)[0].Walk(func(name string, v core.Value) { got = append(got, name+"="+v.String()) })
		checkText(t, strings.Join(got, " "), "order.total=12 order.total=13")
	}
}

func TestOriginalEvents(t *testing.T) {
	const office = `type="some_value" user_name="Roberto" office=247`
	for file, want := range map[string]string{
		"event.xml": `type="some_value" name="Roberto" office=247`, "eventA.xml": `name="A"`, "eventB.xml": `name="B"`,
		"event.xml.old": office, "eventPlain.xml": office, "sienaEvent.xml": office,
		"event2.xml": `header_prop="Some property" header_double=12.31 some_name="Roberto" long_number=12313124 integer_number=123`,
	} {
		checkText(t, describe(mustRead(t, file, original(t, file))...), want)
	}
	ticker := mustRead(t, "", original(t, "tickerEvent.xml"))[0]
	if len(ticker.Fields) != 8 || !ticker.Has("TICKERTEXT") || !ticker.Get("TIMEOUT").Identical(core.IntValue(1)) {
		t.Errorf("tickerEvent.xml: %s", describe(ticker))
	}
}

func TestOriginalSamplesAreRefused(t *testing.T) {
	for _, file := range []string{"sample01.xml", "sample01bad.xml"} {
		checkFaults(t, core.Input{Name: file}, []faultCase{{original(t, file), "5:1", core.CodeUnknownTag, `"slideshow"`}})
	}
	bad := faultCase{original(t, "sample01bad.xml"), "22:5", core.CodeSyntax, `"</item>" for the tag opened on line 20`}
	_, err := parser.Document("bad.xml", []byte(bad.src), core.Limits{})
	bad.check(t, "bad.xml", err)
}

func original(t *testing.T, file string) string {
	return string(sharedtest.Read(t, "original/messages/"+file))
}
