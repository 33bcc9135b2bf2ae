package types_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/types"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

const declared = `<inputFilters><filter use="types">
  <type name="/quotes">
    <attribute name="symbol" type="string"/> <attribute name="price" type="float"/>
    <attribute name="volume" type="int" optional="true"/> <attribute name="open" type="bool" optional="true"/>
  </type>
  <type name="orders" others="reject">
    <attribute name="@id" type="string"/> <attribute name="lines.sku" type="string" repeated="true"/>
    <attribute name="notes" type="any" optional="true"/> <attribute name="seal" type="bytes" optional="true"/>
  </type>
</filter></inputFilters>`

func quote(attributes string) string { return `{"@topic":"/quotes",` + attributes + `}` }
func order(attributes string) string { return `{"@topic":"/orders","@id":"o",` + attributes + `}` }

func TestEventsThatFitPassUnchanged(t *testing.T) {
	r := ct.Start(t, declared, types.Types)
	all := r.Subscribe(`<filter/>`)
	for _, text := range []string{
		quote(`"symbol":"A","price":1.5,"volume":3,"open":true`),
		quote(`"symbol":"A","price":30,"volume":null,"extra":[1,2]`),
		`{"@topic":"quotes","symbol":"","price":[1.5]}`,
		`<event topic="/quotes"><symbol>007</symbol><price>1e3</price><volume>12</volume><open>false</open></event>`,
		order(`"lines":[{"sku":"a"},{"sku":"b"}],"notes":{"by":["x",1]},"seal":{"@bytes":"AP8="}`),
		order(`"lines.sku":"a","notes":[1,"two"]`),
	} {
		r.Publish(text)
		got, want := ct.Received(t, all)[0], ct.Events(t, text)[0]
		if !core.RecordValue(got.Fields...).Identical(core.RecordValue(want.Fields...)) {
			t.Errorf("%s was changed", text)
		}
	}
}

func TestThePublisherIsToldWhatIsWrong(t *testing.T) {
	r := ct.Start(t, declared, types.Types)
	cases := map[string]string{
		quote(`"symbol":"A"`):                        `type "/quotes": "price" is missing`,
		quote(`"symbol":"A","price":null`):           `"price" is missing`,
		quote(`"symbol":"A","price":"1.5"`):          `"price" must be of type float, but is the string value "1.5"`,
		quote(`"symbol":"A","price":1,"volume":2.0`): `"volume" must be of type int, but is the float value "2.0"`,
		quote(`"symbol":"A","price":[1,2]`):          `"price" must have one value, but has 2`,
		quote(`"symbol":"A","price":{"bid":1}`):      `"/quotes": "price" must be of type float, but is a record`,
		quote(`"symbol":7,"open":"x\n"`): `"symbol" must be of type string, but is the int value "7"; "price" is missing; ` +
			`"open" must be of type bool, but is the string value "x\n"`,
		`<event topic="quotes"><symbol>A</symbol><price>1,5</price></event>`: `but is the untyped value "1,5"`,
		order(`"lines":[{"sku":"a"},{"sku":2}]`):                             `"lines.sku" must be of type string, but is the int value "2"`,
		order(`"lines":{"sku":"a"},"note":1`):                                `"note" is not declared (did you mean "notes"?)`,
		`{"@topic":"orders","lines.sku":"a"}`:                                `"@id" is missing`,
		`{"@topic":"/qoutes"}`:                                               `"@topic" is "qoutes", which is not a declared type; did you mean "quotes"?`,
		`{"price":1}`:                                                        `the event has no "@topic" to name its type`,
	}
	for text, why := range cases {
		_, err := r.Try(text)
		ct.Refused(t, err, core.CodeRejected, `input-filter "types"`, why)
		r.Publish(quote(`"symbol":"A","price":1`)) // nothing is left over from the refused one
	}
	ct.Equal(t, r.Metric("ill_typed_events_total"), float64(len(cases)))
}

func TestOneMisfitRefusesItsWholePublish(t *testing.T) {
	r := ct.Start(t, declared, types.Types)
	all := r.Subscribe(`<filter/>`)
	_, err := r.Try(quote(`"symbol":"A","price":1`) + quote(`"symbol":"B"`))
	ct.Refused(t, err, core.CodeRejected, "event 2: ")
	ct.Equal(t, ct.IDs(t, all), "")
}

func TestAnAttributeCanNameTheType(t *testing.T) {
	r := ct.Start(t, `<inputFilters><filter use="types" by="kind" unknown="allow">
	  <type name="7" others="reject"><attribute name="n" type="int"/></type></filter></inputFilters>`, types.Types)
	r.Publish(`{"kind":7,"n":1} {"kind":"other"} {"n":"no kind"}`)
	_, err := r.Try(`{"kind":"7","n":"x"}`)
	ct.Refused(t, err, core.CodeRejected, `"n" must be of type int`)
	_, err = r.Try(`{"kind":["other",7],"n":"x"}`)
	ct.Refused(t, err, core.CodeRejected, "names more than one type")
}

func TestAWhollyWrongEventGetsAShortAnswer(t *testing.T) {
	var attributes []string
	for i := range 5000 {
		attributes = append(attributes, fmt.Sprintf(`"a%d":1`, i))
	}
	_, err := ct.Start(t, declared, types.Types).Try(order(strings.Join(attributes, ",")))
	ct.Refused(t, err, core.CodeRejected, `"a9" is not declared`, "; and more")
	ct.Equal(t, strings.Count(err.Error(), "is not declared"), 10)
}

func TestBadDeclarationsAreRefusedInPlace(t *testing.T) {
	err := ct.Check(t, `<inputFilters><filter use="types"><type name="/a"/>
<type name="a"><attribute name="n" type="int"/>
<attribute name="n" type="float"/></type></filter>
<filter use="types"/>
<filter use="types"><type name="a"><attribute name="n" type="number"/></type></filter></inputFilters>`, types.Types)
	ct.Refused(t, err, core.CodeBadValue, `test.xml:3:7: the type "a" is declared twice`, `test.xml:4:12: the type "a" declares "n" twice`,
		`test.xml:5:1: the input-filter "types" needs the parameter "type"`, `test.xml:6:56: "type" of <attribute>: "number" is not one of`)
}
