package config_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

func parse(t *testing.T, document string) core.Plan {
	t.Helper()
	plan, err := config.Parse(ct.File, []byte(document), ct.Registry(t, components...))
	ct.Must(t, err)
	return plan
}

func selected(plan core.Plan) string {
	var names []string
	for _, use := range plan.Uses {
		d := use.Component.Declaration()
		names = append(names, string(d.Kind)+":"+d.Name)
	}
	return strings.Join(names, " ")
}

const everySection = `<architecture>
  <listen address="here"/>
  <dispatcher use="content"/> <dispatcher use="topic"/>
  <subscription> <plugin use="filter"/> <plugin use="require"/> </subscription>
  <notification> <plugin use="push"/> </notification>
  <protocol/>
  <inputFilters> <filter use="performance"/> <filter use="durable"/> </inputFilters>
  <outputFilters> <filter use="performance"/> </outputFilters>
  <services> <service use="store" dir="data"><cache>1MiB</cache></service> </services>
  <define tag="anything"><filter/></define>
  <subscribe name="alarm"><anything/></subscribe>
</architecture>`

func TestEachSectionSelectsItsKind(t *testing.T) {
	plan := parse(t, everySection)
	ct.Equal(t, selected(plan), "service:listen dispatcher:content dispatcher:topic operator:filter predicate:require policy:push "+
		"input-filter:performance pack:durable output-filter:performance service:store pack:define")
	ct.Equal(t, plan.Standing[0].Name, "alarm")
	ct.Equal(t, plan.Limits, core.DefaultLimits())
}

func TestLetterCaseAndPrefixesDoNotMatter(t *testing.T) {
	plan := parse(t, `<a:Architecture xmlns:a="urn:a" xsi:type="a:T"><a:DISPATCHER USE=" Content "/>
	  <Notification><Plugin use="PUSH"/></Notification><inputfilters><b:filter use="Dedupe" WINDOW="1s"/></inputfilters></a:Architecture>`)
	ct.Equal(t, selected(plan), "dispatcher:content policy:push input-filter:dedupe")
}

func TestParametersAreAttributesOrChildren(t *testing.T) {
	r := ct.Start(t, `<services><service use="store" dir="data"><cache>1MiB</cache></service></services>`, components...)
	args, _ := core.Find[*core.Args](r.Broker())
	ct.Equal(t, args.String("dir"), "data")
	ct.Equal(t, args.Int("cache"), 1<<20)
}

func TestAMemberOfAPackGetsParametersByBeingSelectedAsWell(t *testing.T) {
	const pack, member = `<pack use="durable"/>`, `<inputFilters><filter use="dedupe" by="n"/></inputFilters>`
	for _, body := range []string{pack + member, member + pack} {
		r := ct.Start(t, body, components...)
		ct.Equal(t, r.Publish(`{"@id":"a","n":1} {"@id":"a","n":2}`).Duplicates, 0)
		ct.Equal(t, r.Publish(`{"@id":"b","n":1}`).Duplicates, 1)
	}
}

func TestEveryLimitCanBeSet(t *testing.T) {
	plan := parse(t, string(ct.Document(`<limits event="1KiB" request="2KiB" requests="12KiB" subscription="3KiB" subscriptions="11" depth="4" attributes="5"/>
	  <limits outbox="6KiB" outboxes="7KiB" memory="8KiB" hops="9"><evaluation>10s</evaluation></limits>`)))
	ct.Equal(t, plan.Limits, core.Limits{
		Event: 1 << 10, Request: 2 << 10, Requests: 12 << 10, Subscription: 3 << 10, Subscriptions: 11, Depth: 4, Attributes: 5,
		Outbox: 6 << 10, Outboxes: 7 << 10, Memory: 8 << 10, Hops: 9, Evaluation: 10 * time.Second,
	})
	for field, set := range reflect.ValueOf(plan.Limits).Fields() {
		if set.Equal(reflect.ValueOf(core.DefaultLimits()).FieldByIndex(field.Index)) {
			t.Errorf("<limits> does not set %s", field.Name)
		}
	}
}

func TestFiltersRunInTheOrderWritten(t *testing.T) {
	r := ct.Start(t, `<inputFilters><filter use="set" name="n" value="first"/></inputFilters>
	  <inputFilters><filter use="set" name="n" value="last"/></inputFilters>`, components...)
	all := r.Subscribe(`<filter/>`)
	r.Publish(`{}`)
	ct.Equal(t, ct.Received(t, all)[0].Get("n").String(), "last")
}

func TestOnlyAnArchitectureIsAConfiguration(t *testing.T) {
	for text, want := range map[string]struct {
		code core.Code
		says string
	}{
		`<subscription/>`:                       {core.CodeBadStructure, "test.xml:1:1: a configuration is an <architecture>, but this is <subscription>"},
		"<architecture>\n<pack></architecture>": {core.CodeSyntax, "test.xml:2:7: "},
		``:                                      {core.CodeSyntax, "test.xml"},
		`<architecture/>`:                       {core.CodeMissingNeed, "test.xml:1:1: no dispatcher is selected"},
	} {
		_, err := config.Parse(ct.File, []byte(text), ct.Registry(t))
		ct.Refused(t, err, want.code, want.says)
	}
}

func TestAHugeConfigurationGetsAShortAnswer(t *testing.T) {
	problems := core.Problems(ct.Check(t, strings.Repeat("<nonsense/>\n", 5000)))
	ct.Equal(t, len(problems), 201)
	ct.Refused(t, problems[200], core.CodeOverflow, "test.xml:202:1: there are more problems")

	err := ct.Check(t, strings.Repeat(`<listen/>`+"\n", 50_000), components...)
	ct.Equal(t, fmt.Sprint(err), "test.xml:2001:1: a configuration may select at most 2000 components, and this is one more")

	ct.Refused(t, ct.Check(t, strings.Repeat(`<a b=""/>`, 250_000)), core.CodeTooLarge, "test.xml", "at most 500000 tags and attributes")
}
