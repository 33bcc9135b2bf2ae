package attributes_test

import (
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/attributes"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
)

var components = []core.Component{
	attributes.Set, attributes.Rename, attributes.Remove, attributes.SetOutput, attributes.RenameOutput, attributes.RemoveOutput, correlation.Then,
}

func in(section, filters string) string { return "<" + section + ">" + filters + "</" + section + ">" }

// show leaves out what the broker fills in.
func show(e *core.Event) string {
	e = e.Derive()
	e.ID, e.Time = "", time.Time{}
	return string(parser.JSON.Append(nil, e))
}

func TestEditsAreTheSameOnTheWayInAndOut(t *testing.T) {
	for _, c := range []struct{ filters, event, want string }{
		{`<filter use="set" name="n" value="7" type="int"/>`, `{"n":[1,2],"m":1}`, `{"m":1,"n":7}`},
		{`<filter use="set" name="a.b" value="x"/>`, `{"a":{"b":1,"c":2}}`, `{"a":{"c":2},"a.b":"x"}`},
		{`<filter use="set" name="n" value="x" overwrite="false"/>`, `{"n":1}`, `{"n":1}`},
		{`<filter use="set" name="n" value="x" overwrite="false"/>`, `{"n":null}`, `{"n":"x"}`},
		{`<filter use="set" name="@topic" value="/t" overwrite="false"/>`, `{"n":1}`, `{"@topic":"/t","n":1}`},
		{`<filter use="rename" from="a" to="b"/>`, `{"a":{"x":[1,2]},"a.y":3,"ab":4,"b":5}`, `{"ab":4,"b":{"x":[1,2]},"b.y":3}`},
		{`<filter use="rename" from="a" to="b"/>`, `{"b":5}`, `{"b":5}`},
		{`<filter use="rename" from="a.x" to="x"/>`, `{"a":{"x":1,"y":2}}`, `{"a":{"y":2},"x":1}`},
		{`<filter use="rename" from="a" to="a.value"/>`, `{"a":1}`, `{"a.value":1}`},
		{`<filter use="rename" from="channel" to="@topic"/>`, `{"channel":"/t","n":1}`, `{"@topic":"/t","n":1}`},
		{`<filter use="rename" from="@publisher" to="from"/>`, `{"@publisher":"p"}`, `{"from":"p"}`},
		{`<filter use="remove" name="users.password"/>`, `{"users":[{"password":"x","id":1},{"id":2}]}`, `{"users":[{"id":1},{"id":2}]}`},
		{`<filter use="remove"><name>a</name><name>@topic</name></filter>`, `{"@topic":"t","a":{"b":1},"a.c":2,"ab":3}`, `{"ab":3}`},
		{`<filter use="rename" from="a" to="b"/><filter use="rename" from="b" to="c"/>`, `{"a":1}`, `{"c":1}`},
	} {
		for _, section := range []string{"inputFilters", "outputFilters"} {
			r := ct.Start(t, in(section, c.filters), components...)
			all, published := r.Subscribe(`<filter/>`), ct.Events(t, c.event)[0]
			_, err := r.Session.Publish(t.Context(), published)
			ct.Must(t, err)
			ct.Equal(t, show(ct.Received(t, all)[0]), c.want)
			ct.Equal(t, show(published), show(ct.Events(t, c.event)[0]))
		}
	}
}

func TestSubscriptionsSeeWhatOnlyAnOutputFilterRemoves(t *testing.T) {
	for section, want := range map[string]string{"inputFilters": "", "outputFilters": "a"} {
		r := ct.Start(t, in(section, `<filter use="remove" name="secret"/>`), components...)
		s := r.Subscribe(`<filter><ANY name="secret"/></filter>`)
		r.Publish(`{"@id":"a","secret":1}`)
		ct.Equal(t, ct.IDs(t, s), want)
	}
}

func TestEveryEventOfAMatchIsEditedOnceForAllSubscribers(t *testing.T) {
	r := ct.Start(t, in("outputFilters", `<filter use="remove" name="secret"/>`)+in("subscription", `<plugin use="then"/>`), components...)
	first, second := r.Subscribe(`<then><filter/><filter/></then>`), r.Subscribe(`<then><filter/><filter/></then>`)
	r.Publish(`{"secret":1,"n":1} {"secret":2,"n":2}`)
	pair := ct.Received(t, first)
	ct.Equal(t, show(pair[0])+show(pair[1]), `{"n":1}{"n":2}`)
	ct.Equal(t, [2]*core.Event(pair), [2]*core.Event(ct.Received(t, second)))
}

func TestAListCannotBecomeTheTopic(t *testing.T) {
	const rename, event, why = `<filter use="rename" from="t" to="@topic"/>`, `{"t":["a","b"]}`, "@topic takes one value"
	_, err := ct.Start(t, in("inputFilters", rename), components...).Try(event)
	ct.Refused(t, err, core.CodeRejected, why)

	r := ct.Start(t, in("outputFilters", rename), components...)
	all := r.Subscribe(`<filter/>`)
	r.Publish(event)
	gap, err := all.Next(t.Context())
	ct.Must(t, err)
	ct.Equal(t, gap.Gap, 1)
	ct.Says(t, gap.Reason, why)
}

func TestEditsThatCannotBeMade(t *testing.T) {
	for filter, why := range map[string]string{
		`<filter use="set" name="@time" value="1"/>`:        `"@time" cannot be changed`,
		`<filter use="remove" name="@topic.2"/>`:            `"@topic.2" cannot be changed`,
		`<filter use="rename" from="a" to="a"/>`:            `"a" is renamed to itself`,
		`<filter use="set" name="n" value="x" type="int"/>`: `"value" of the input-filter "set"`,
	} {
		ct.Refused(t, ct.Check(t, in("inputFilters", filter), components...), core.CodeBadValue, "test.xml:2:", why)
	}
}
