//go:build libxml2

package xsd_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/xsd"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

func filters(tags string) string { return "<inputFilters>" + tags + "</inputFilters>" }

const (
	good = `<order><item name="café" price="2.50"/></order>`
	bad  = "<order>\n" + `<item name="tea" price="free"/></order>`
)

func TestAnInvalidBodyRefusesTheWholePublishAndSaysWhy(t *testing.T) {
	t.Chdir("testdata")
	rig := ct.Start(t, filters(xsd.Filter.Example), xsd.Filter)
	all := rig.Subscribe(`<filter/>`)
	_, err := rig.Try(`<events><event topic="/orders/1"><body>` + good + `</body></event><event topic="/orders/2"><body>` + bad + `</body></event></events>`)
	ct.Refused(t, err, core.CodeRejected, "not valid under order.xsd", "line 2 of the body", "'free'")
	which, _ := errors.AsType[*core.EventError](err)
	ct.Equal(t, which.Index, 1)

	rig.Publish(`<event topic="/orders/1"><body>` + good + `</body></event>`)
	received := ct.Received(t, all)
	ct.Equal(t, len(received), 1)
	ct.Equal(t, string(received[0].Body), good)
}

func TestWhichEventsAreChecked(t *testing.T) {
	events := []core.Event{
		{Topic: "/orders", Body: []byte(bad), ContentType: "Text/XML; charset=utf-8"},
		{Topic: "/news", Body: []byte(bad), ContentType: "application/atom+xml"},
		{Body: []byte("\uFEFF " + bad)},
		{Topic: "/orders", Body: []byte(bad), ContentType: "text/plain"},
		{Topic: "/orders", Body: []byte("words")},
		{Topic: "/orders"},
		{Topic: "/orders", Body: []byte(good)},
	}
	for parameters, want := range map[string]string{ // x is a refusal
		``:                                 "xxx....",
		`required="true"`:                  "xxxxxx.",
		`topic="/orders"`:                  "x..xxx.",
		`topic="/orders" required="false"`: "x......",
	} {
		rig, got := ct.Start(t, filters(`<filter use="xsd" file="testdata/order.xsd" `+parameters+`/>`), xsd.Filter), ""
		for i := range events {
			_, err := rig.Session.Publish(t.Context(), events[i].Derive())
			got += map[core.Code]string{"": ".", core.CodeRejected: "x"}[core.CodeOf(err)]
		}
		ct.Equal(t, parameters+got, parameters+want)
	}
}

func TestAReloadTakesUpAChangeInAnIncludedFile(t *testing.T) {
	folder := t.TempDir()
	write := func(name, body string) {
		ct.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(`<schema xmlns="http://www.w3.org/2001/XMLSchema">`+body+`</schema>`), 0o600))
	}
	write("main.xsd", `<include schemaLocation="part.xsd"/>`)
	write("part.xsd", `<element name="n" type="int"/>`)
	t.Chdir(folder)
	ct.Refused(t, ct.Check(t, filters(`<filter use="xsd" file="main.xsd"/>`), xsd.Filter), core.CodeSyntax, "test.xml:2:", "main.xsd: ", "part.xsd", "named with include")
	write("windows.xsd", "\n"+`<include schemaLocation="types\part.xsd"/>`)
	ct.Refused(t, ct.Check(t, filters(`<filter use="xsd" file="windows.xsd" include="part.xsd"/>`), xsd.Filter), core.CodeSyntax, "windows.xsd:2: ", "write it with /")

	configuration := filters(`<filter use="xsd" file="main.xsd" include="part.xsd"/>`)
	rig := ct.Start(t, configuration, xsd.Filter)
	const word = `<event><body><n>one</n></body></event>`
	write("part.xsd", `<element name="n" type="strong"/>`)
	ct.Refused(t, rig.Change(configuration), core.CodeSyntax, "part.xsd:1: ", "strong")
	_, err := rig.Try(word)
	ct.Refused(t, err, core.CodeRejected)

	write("part.xsd", `<element name="n" type="string"/>`)
	ct.Must(t, rig.Change(configuration))
	ct.Equal(t, rig.Publish(word).Accepted, 1)
}

func TestATimeoutNamesItsSetting(t *testing.T) {
	rig := ct.Start(t, filters(`<filter use="xsd" file="testdata/order.xsd" timeout="1us"/>`), xsd.Filter)
	_, err := rig.Try(`<event><body><order>` + strings.Repeat(`<item name="tea" price="1"/>`, 1000) + `</order></body></event>`)
	ct.Refused(t, err, core.CodeOverBudget, `takes too long (<filter use="xsd" timeout="1µs">)`)
}

func TestFaultyParameters(t *testing.T) {
	ct.Refused(t, ct.Check(t, filters(`<filter use="xsd" file="absent.xsd"/>`), xsd.Filter), core.CodeNotFound, "test.xml:2:", "absent.xsd")
	ct.Refused(t, ct.Check(t, filters(`<filter use="xsd" file="testdata/order.xsd" topic="/**/a"/>`), xsd.Filter), core.CodeBadValue, "test.xml:2:", "**")
}
