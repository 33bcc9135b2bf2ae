package tuplespace_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/dedupe"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/operatortest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/services/tuplespace"
)

// changes returns the attributes' values of each event that waits.
func changes(t testing.TB, s *core.Subscription) string {
	var events []string
	for _, e := range ct.Received(t, s) {
		var values []string
		e.Walk(func(_ string, v core.Value) { values = append(values, v.String()) })
		events = append(events, strings.Join(values, ","))
	}
	return strings.Join(events, " ")
}

func TestEachOperation(t *testing.T) {
	for test, want := range map[string]string{
		``:                                "9 10 10.5 a10 10a a10a",
		`value="10"`:                      "10",
		`value="a10"`:                     "a10",
		`intOp="EQ" value="10"`:           "10",
		`intOp="NEQ" value="10"`:          "9 10.5 a10 10a a10a",
		`intOp="LT" value="10"`:           "9",
		`intOp="LE" value="10"`:           "9 10",
		`intOp="GT" value="10"`:           "10.5",
		`intOp="ge" value="10"`:           "10 10.5",
		`stringOp="EQS" value="10a"`:      "10a",
		`stringOp="EQS" value="9"`:        "",
		`stringOp="BEGINS" value="10"`:    "10 10a",
		`stringOp="ENDS" value="10"`:      "10 a10",
		`stringOp="SUBSTR" value="10"`:    "10 a10 10a a10a",
		`type="string" value="10.5"`:      "",
		`intOp="LT" type="int" value="9"`: "",
	} {
		rig := start(t, plain)
		s := rig.Subscribe(`<stateFilter attribute="a" ` + test + `/>`)
		send(t, rig, `<put attribute="a" type="int">9</put><put attribute="a">10</put><put attribute="a" type="float">10.5</put>
			<put attribute="a">a10</put><put attribute="a" type="string">10a</put><put attribute="a">a10a</put><put attribute="b">10</put>`)
		var got []string
		for _, e := range ct.Received(t, s) {
			got = append(got, e.Get("value").String())
		}
		ct.Equal(t, test+": "+strings.Join(got, " "), test+": "+want)
	}
}

func TestOnlyChangesAfterSubscribingMatch(t *testing.T) {
	rig := start(t, plain)
	send(t, rig, `<put attribute="a" value="1"/>`)
	s, leaving := rig.Subscribe(`<stateFilter attribute="a"/>`), rig.Subscribe(`<stateFilter attribute="a"/>`)
	leaving.Close()
	send(t, rig, `<put attribute="a" value="1"/><put attribute="a" value="2"/><take attribute="a"/><put attribute="a" value="2"/>`)
	ct.Equal(t, changes(t, s), "a,2,1 a,2")
}

func TestAChangeIsOneEventAndHasItsOwnStep(t *testing.T) {
	const leaves = `<stateFilter attribute="a" intOp="GT" value="0"/><stateFilter attribute="a" intOp="LT" value="9"/>`
	rig := start(t, plain)
	or, and, then := rig.Subscribe(`<or>`+leaves+`</or>`), rig.Subscribe(`<and mode="single">`+leaves+`</and>`), rig.Subscribe(`<then>`+leaves+`</then>`)
	send(t, rig, `<put attribute="a" value="1"/><put attribute="a" value="2"/>`)
	for _, s := range []*core.Subscription{or, and, then} {
		ct.Equal(t, changes(t, s), "a,1 a,2,1")
	}
}

func TestAFaultyStateFilterIsRefused(t *testing.T) {
	rig := start(t, plain)
	for parameters, says := range map[string]string{
		`intOp="EQ" stringOp="EQS" value="1"`: "not both",
		`intOp="GT"`:                          `needs the parameter "value"`,
		`intOp="GT" value="ten"`:              `"ten" is not one`,
		`intOp="NE" value="1"`:                "NEQ",
	} {
		source, err := parser.Subscription("s.xml", []byte(`<stateFilter attribute="a" `+parameters+`/>`), core.Limits{})
		ct.Must(t, err)
		err = rig.Broker().CheckSubscription(source)
		ct.Says(t, fmt.Sprint(err), "s.xml:1:", says)
	}
	ct.Refused(t, operatortest.Plan(tuplespace.StateFilter).Check(), core.CodeMissingNeed, "tuplespace")
}

func TestEventsChangeTheSpaceAlikeLiveOnReplayAndAcrossRestarts(t *testing.T) {
	operatortest.Case{
		Plan:         operatortest.Plan(tuplespace.Service, tuplespace.StateFilter, correlation.Then).Configure(tuplespace.Filter, "topic", "/state/**"),
		Subscription: `<then>[A]<stateFilter attribute="load" intOp="GT" value="5"/></then>`,
		Events:       "S1,@topic=/state,load=9 A1 S2,@topic=/state/x,load=9 S3,@topic=/other,load=8 S4,@topic=/state/y,load=7",
	}.Expect(t, "A1 {attribute=load value=7 previous=9}")
}

func TestEventsThatAreNotPublishedChangeNothing(t *testing.T) {
	rig := start(t, `<services><service use="tuplespace" memory="1KiB"/></services>
		<inputFilters><filter use="dedupe"/><filter use="tuplespace" topic="/state"/></inputFilters>`, dedupe.Dedupe)
	rig.Publish(`{"@id":"1", "@topic":"/state", "ui":{"mode":"edit"}} {"@id":"1", "@topic":"/state", "ui":{"mode":"twice"}}`)
	_, err := rig.Try(`{"@topic":"/state", "ui":{"mode":"view"}} {"@topic":"/state", "big":"` + strings.Repeat("x", 1024) + `"}`)
	ct.Refused(t, err, core.CodeOverflow, "1KiB")
	ct.Equal(t, send(t, rig, `<list/>`), "ui.mode:string:edit")
}
