package filter_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/leaftest"
	"github.com/espalier-pubsub/espalier/internal/operatortest"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
	"github.com/espalier-pubsub/espalier/plugins/subscription/require"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
)

func inFilters(cases map[string]string) map[string]string {
	documents := map[string]string{}
	for predicates, want := range cases {
		documents["<filter>"+predicates+"</filter>"] = want
	}
	return documents
}

func expect(t *testing.T, events string, cases map[string]string) {
	t.Helper()
	leaftest.Expect(t, events, inFilters(cases), require.Require, topic.Topic)
}

func TestNumbersCompareExactly(t *testing.T) {
	expect(t, `{"@id":"int","n":30} {"@id":"float","n":3e1} {"@id":"string","n":"30"}
		{"@id":"2^53","n":9007199254740992} {"@id":"2^53+1","n":9007199254740993} {"@id":"none"}`, map[string]string{
		``:                            "int float string 2^53 2^53+1 none",
		`<EQ name="n" value="30"/>`:   "int float string",
		`<EQ name="n" value="30.0"/>`: "int float",
		`<EQ name="n" value="30" type="string"/>`:               "string",
		`<eq><NAME>n</NAME><value type="int">30</value></eq>`:   "int float",
		`<NE name="n" value="30" type="int"/>`:                  "string 2^53 2^53+1",
		`<EQ name="n" value="9007199254740993"/>`:               "2^53+1",
		`<GT name="n" value="9007199254740992" type="float"/>`:  "2^53+1",
		`<LT name="n" value="9007199254740993" type="int"/>`:    "int float 2^53",
		`<LT name="n" value="4"/>`:                              "string",
		`<GE name="n" value="30"/><LE name="n" value="30"/>`:    "int float string",
		`<GT name="n" value="30"/><LT name="n" value="1e300"/>`: "2^53 2^53+1",
		`<ABSENT name="n"/>`:                                    "none",
		`<ANY name="N"/>`:                                       "",
	})
}

func TestUntypedTextNaNAndBytes(t *testing.T) {
	expect(t, `<event id="7"><v>7.0</v></event> <event id="007"><v>007</v></event> <event id="true"><v>true</v></event>
		<event id="nan"><v type="float">NaN</v></event> <event id="bytes"><v type="bytes">37</v></event>`, map[string]string{
		`<EQ name="v" value="7"/>`:                 "7",
		`<EQ name="v" value="7" type="string"/>`:   "",
		`<EQ name="v" value="007"/>`:               "007",
		`<LT name="v" value="10"/>`:                "7 007",
		`<GT name="v" value="false" type="bool"/>`: "true",
		`<PF name="v" value="7"/>`:                 "7",
		`<EQ name="v" value="37" type="bytes"/>`:   "bytes",
		`<EQ name="v" value="NaN" type="float"/>`:  "",
		`<LE name="v" value="NaN" type="float"/>`:  "",
		`<NE name="v" value="NaN" type="float"/>`:  "7 007 true nan bytes",
		`<ANY name="v"/>`:                          "7 007 true nan bytes",
	})
}

func TestTextAndLists(t *testing.T) {
	var many strings.Builder
	for i := range 100 {
		fmt.Fprintf(&many, "<value>%d</value>", i)
	}
	expect(t, `{"@id":"a","s":"db-12.log"} {"@id":"b","s":["x","my db-3"]} {"@id":"c","s":12} {"@id":"d","s":"12"} {"@id":"e","s":"Ünï"} {"@id":"f","s":"1e1"}`,
		map[string]string{
			`<PF name="s" value="db-"/>`:                              "a",
			`<PF name="s" value=""/>`:                                 "a b d e f",
			`<SF name="s" value=".log"/>`:                             "a",
			`<SS name="s" value="12"/>`:                               "a d",
			`<SS name="s" value="12" type="int"/>`:                    "",
			`<GT name="s" value="z"/>`:                                "e",
			`<RE name="s" value="db-\d+"/>`:                           "a b",
			`<RE name="s" value="^db-\d+"/>`:                          "a",
			`<RE name="s" value="(?m)^db"/>`:                          "a",
			`<RE name="s" value="(?i)üNÏ"/>`:                          "e",
			`<RE name="s" value="^(x|12)$"/>`:                         "b d",
			`<RE name="s" value="(my )?db"/>`:                         "a b",
			`<IN name="s"><value>x</value><value>12</value></IN>`:     "b c d",
			`<IN name="s" type="string"><value>12</value></IN>`:       "d",
			`<IN name="s">` + many.String() + `<value>x</value></IN>`: "b c d",
			`<IN name="s" type="float">` + many.String() + `</IN>`:    "c",
			`<EQ name="s" value="x"/><NE name="s" value="x"/>`:        "b",
		})
}

func TestEnvelope(t *testing.T) {
	expect(t, `{"@id":"a","@topic":"/plant/7/temp","@time":"2026-01-05T09:30:00Z"} {"@id":"b","@topic":"plant/10/xtemp","@time":"2026-01-06T00:00:00Z","@publisher":"p"}`,
		map[string]string{
			`<EQ name="@topic" value="/plant/10/xtemp"/>`:    "b",
			`<PF name="@topic" value="/plant/"/>`:            "a b",
			`<SF name="@topic" value="/temp"/>`:              "a",
			`<SS name="@topic" value="/plant/7"/>`:           "a",
			`<RE name="@topic" value="^/plant/\d/"/>`:        "a",
			`<RE name="@topic" value="/temp$"/>`:             "a",
			`<GT name="@topic.2" value="9"/>`:                "b",
			`<LT name="@time" value="2026-01-05 12:00:00"/>`: "a",
			`<GE name="@time" value="1767657600000"/>`:       "b",
			`<EQ name="yancees.id" value="a"/>`:              "a",
			`<ANY name="@publisher"/>`:                       "b",
			`<EQ name="yancees.version" value="1.0"/>`:       "a b",
		})
}

func TestSomeTestsOneElement(t *testing.T) {
	expect(t, `{"@id":"split","items":[{"sku":"A7","n":1},{"sku":"B","n":20}],"t":[5,25],"@topic":"/x"}
		{"@id":"one","items":[{"sku":"B"},{"sku":"A7","n":20,"parts":[{"w":1,"h":2},{"w":2,"h":1}]}],"t":[15]}
		{"@id":"bare","items":{"sku":"A7","n":11},"t":12} {"@id":"empty","items":[]}`, map[string]string{
		`<EQ name="items.sku" value="A7"/><GT name="items.n" value="10"/>`:                           "split one bare",
		`<some name="items"><EQ name="sku" value="A7"/><GT name="n" value="10"/></some>`:             "one bare",
		`<some name="items"><EQ name="items.sku" value="A7"/><GT name="items.n" value="10"/></some>`: "one bare",
		`<some name="items"><EQ name="sku" value="B"/><ABSENT name="n"/></some>`:                     "one",
		`<some name="items"><require>n</require><topic>x</topic></some>`:                             "split",
		`<some name="items"/>`: "split one bare",
		`<some name="items"><some name="parts"><EQ name="w" value="1"/><EQ name="h" value="2"/></some></some>`: "one",
		`<some name="items.parts"><EQ name="w" value="1"/><EQ name="h" value="1"/></some>`:                     "",
		`<GE name="t" value="10"/><LE name="t" value="20"/>`:                                                   "split one bare",
		`<some name="t"><GE name="." value="10"/><LE name="." value="20"/></some>`:                             "one bare",
		`<some name="t"><GE name="t" value="10"/><LE name="t" value="20"/></some>`:                             "one bare",
	})
}

func TestReferencesToEarlierSteps(t *testing.T) {
	const events = `{"@id":"a","@time":1000,"first":true,"n":5,"s":"ab","all":[7,9],"to":"/t"}
		{"@id":"b","@time":2000,"n":5,"s":"b"} {"@id":"c","@time":3000,"n":6,"s":"abc","@topic":"t"} {"@id":"d","@time":4000,"n":9,"r":[{"x":5,"y":1}]}`
	for predicate, want := range map[string]string{
		`<EQ name="n" ref="a.n"/>`:       "a b",
		`<GT name="n" ref="a.n"/>`:       "a c",
		`<PF name="s" ref="a.s"/>`:       "a c",
		`<IN name="n" ref="a.all"/>`:     "a d",
		`<EQ name="@topic" ref="a.to"/>`: "a c",
		`<some name="r"><EQ name="x" ref="a.n"/><EQ name="y" value="1"/></some>`: "a d",
	} {
		operatortest.Case{
			Plan: operatortest.Plan(correlation.Then), Events: events,
			Subscription: `<then><filter as="a"><ANY name="first"/></filter><filter>` + predicate + `</filter></then>`,
		}.Expect(t, want)
	}
}

func TestExamplesSelect(t *testing.T) {
	want := map[string]string{filter.Filter.Example: "high"}
	selected := map[string]string{"NE": "low", "LT": "low", "LE": "low", "ANY": "high low", "ABSENT": "high"}
	for _, predicate := range filter.Filter.Rules.Brings {
		d := predicate.Declaration()
		if want[d.Example] = selected[d.Name]; want[d.Example] == "" {
			want[d.Example] = "high"
		}
	}
	leaftest.Expect(t, `{"@id":"high","symbol":"ACME","price":101,"file":"a.log","message":"a timeout","host":"db-1","items":[{"sku":"A7","quantity":11}]}
		{"@id":"low","symbol":"X","price":1,"error":true}`, want)
}

func TestRefusals(t *testing.T) {
	leaftest.ExpectRefusals(t, inFilters(map[string]string{
		`<EQ name="a"/>`:                                                  `s.xml:1:9: <EQ> needs the parameter "value" or "ref"`,
		`<IN name="a"/>`:                                                  `<IN> needs the parameter "value" or "ref"`,
		`<EQ name="a" value="1" ref="x.a"/>`:                              "s.xml:1:32: <EQ> takes a value or a ref, not both",
		`<EQ name="a" ref="price"/>`:                                      `the ref "price" must be a step's name, a dot and an attribute`,
		`<GT name="a" value="1,5" type="float"/>`:                         "write a decimal point",
		`<GT name="@time" value="noon"/>`:                                 `"noon"`,
		`<PF name="@time" value="2026"/>`:                                 "@time is a number of milliseconds",
		`<RE name="@time" value="2026"/>`:                                 "@time is a number of milliseconds",
		`<RE name="a" value="(a"/>`:                                       "s.xml:1:22: the regular expression is not valid RE2: missing closing )",
		`<RE name="a" value="(a)\1"/>`:                                    "invalid escape sequence",
		`<RE name="a" value="1" type="int"/>`:                             "a regular expression is text",
		`<RE name="a" value="` + strings.Repeat("(ab){1000}", 50) + `"/>`: "the regular expression is too large",
	}))
}

func TestCostlyPredicatesEndOnlyTheirSubscription(t *testing.T) {
	plan := leaftest.Plan()
	plan.Limits.Evaluation = 20 * time.Millisecond
	long := core.Field{Name: "s", Value: core.StringValue(strings.Repeat("ab", 1_000_000) + "c")}
	for _, predicates := range []string{
		`<RE name="s" value="(?:[ab]?){1000}(?:[ab]*){1000}[xy]"/>`,
		strings.Repeat(`<RE name="s" value="(?:[ab]?){5}.$"/>`, 1000),
		strings.Repeat(`<SS name="s" value="ababc"/>`, 10_000),
	} {
		leaftest.ExpectIsolated(t, plan, "<filter>"+predicates+"</filter>", &core.Event{Fields: []core.Field{long}}, "<limits evaluation>")
	}
}

func TestRegularExpressionsReadLongText(t *testing.T) {
	expect(t, `{"@id":"long","s":"`+strings.Repeat("é", 20_000)+`7!"}`, map[string]string{
		`<RE name="s" value="^\pL+\d!$"/>`:  "long",
		`<RE name="s" value="^\pL+\d\d!"/>`: "",
	})
}
