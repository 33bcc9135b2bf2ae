package configuration_test

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/attributes"
	"github.com/espalier-pubsub/espalier/filters/dedupe"
	"github.com/espalier-pubsub/espalier/filters/performance"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/protocol/configuration"
)

const (
	protocol = `<protocol><plugin use="configuration"/></protocol>`
	setA     = `<filter use="set" name="a" value="1"/>`
	setB     = `<filter use="set" name="b" value="2"/>`
	once     = `<filter use="dedupe"/>`
)

var locked = core.Service{
	Name: "locked", Params: core.Params{core.String("password").Secret()}, Rules: core.Rules{Multiple: true},
	New: func(*core.Setup) (any, error) { return nil, nil },
}

func inputs(entries string) string { return "<inputFilters>" + entries + "</inputFilters>" }

func start(t *testing.T, body string) *ct.Rig {
	return ct.Start(t, protocol+body, configuration.Configuration, attributes.Set, dedupe.Dedupe, performance.Input, locked)
}

// send returns the configuration in the answer, less what every test's has.
func send(t *testing.T, session *core.Session, inside string) (string, error) {
	t.Helper()
	message, err := parser.Protocol("", []byte("<message><protocol><configuration>"+inside+"</configuration></protocol></message>"), core.Limits{})
	ct.Must(t, err)
	answer, err := session.Send(t.Context(), message)
	if err != nil {
		return "", err
	}
	var text []byte
	for _, e := range answer.Child("configuration").Child("architecture").Children[2:] {
		text = parser.AppendElement(text, e)
	}
	return string(text), nil
}

func TestAmendments(t *testing.T) {
	const (
		standing = `<subscribe name="s"><filter/></subscribe>`
		original = `<filter><mainClass><javaClassName>edu.uci.isr.yancees.server.filter.performance.InputPerformanceFilter</javaClassName></mainClass></filter>`
		otherA   = `<filter use="set" name="a" value="other"/>`
	)
	for _, c := range []struct{ before, message, after string }{
		{inputs(setA), ``, inputs(setA)},
		{``, `<add>` + inputs(setA) + standing + `</add>`, inputs(setA) + standing},
		{inputs(setA), `<add>` + inputs(once+setB) + `</add>`, inputs(setA + once + setB)},
		{inputs(setA + setB), `<remove>` + inputs(`<filter use="set" name="a"/>`) + `</remove>`, inputs(setB)},
		{inputs(once + once), `<remove>` + inputs(`<filter use="DEDUPE"/>`) + `</remove>`, inputs(once)},
		{inputs(setA + once), `<add>` + inputs(otherA) + `</add><remove>` + inputs(`<filter use="set"/>`) + `</remove>`, inputs(otherA + once)},
		{inputs(original + once), `<remove>` + inputs(`<filter use="performance"/>`) + `</remove>`, inputs(once)},
		{standing, `<remove><subscribe name="s"/></remove>`, ``},
		{`<limits hops="1"/>`, `<remove><limits/></remove><add><limits hops="2"/></add>`, `<limits hops="2"/>`},
		{inputs(setA), string(ct.Document(protocol + standing)), standing},
	} {
		after, err := send(t, start(t, c.before).Session, c.message)
		ct.Must(t, err)
		ct.Equal(t, after, c.after)
	}
}

func TestAnAddedFilterWorksOnTheNextEvent(t *testing.T) {
	r := start(t, "")
	r.Publish(`{"@id":"a"}`)
	_, err := send(t, r.Session, `<add>`+inputs(once)+`</add>`)
	ct.Must(t, err)
	ct.Equal(t, r.Publish(`{"@id":"a"} {"@id":"a"}`).Duplicates, 1)
	ct.Says(t, r.Log.String(), "a client changed the configuration")
}

func TestARefusedMessageChangesNothingAndNamesItsOwnLine(t *testing.T) {
	r := start(t, inputs(setA+setB))
	before, harmless := string(r.Configuration()), `<add>`+inputs(once)+"</add>\n"
	for _, c := range []struct {
		message string
		code    core.Code
		says    string
	}{
		{`<remove>` + inputs(`<filter use="set"/>`) + `</remove>`, core.CodeConflict, `2:23: 2 entries fit this <filter use="set"/>`},
		{`<remove><subscription><plugin use="filter"/></subscription></remove>`, core.CodeNotFound, "2:23: the configuration has no such"},
		{`<remove><pack use="basics"/></remove>`, core.CodeMissingNeed, "no dispatcher is selected"},
		{`<add>` + inputs(`<filter use="sett"/>`) + `</add>`, core.CodeUnknownComponent, `2:20: unknown input filter "sett"`},
		{`<add>` + once + `</add>`, core.CodeUnknownTag, "write " + inputs(once)},
		{`<add/>`, core.CodeBadStructure, "2:1: <add> holds at least 1"},
		{`<architecture/>`, core.CodeBadStructure, "either a whole <architecture>, or <add> and <remove>"},
	} {
		_, err := send(t, r.Session, harmless+c.message)
		ct.Refused(t, err, c.code, c.says)
		ct.Equal(t, string(r.Configuration()), before)
	}
}

func TestAnEntryCanBeRemovedAsItWasShown(t *testing.T) {
	r := start(t, `<services><service use="locked" password="hush1"/><service use="locked" password="hush2"/></services>`)
	shown, err := send(t, r.Session, "")
	ct.Must(t, err)
	ct.Equal(t, strings.Contains(shown, "hush"), false)
	entries := regexp.MustCompile(`<service .*?>`).FindAllString(shown, -1)
	after, err := send(t, r.Session, `<remove><services>`+entries[0]+`</services></remove>`)
	ct.Must(t, err)
	ct.Equal(t, after, `<services>`+entries[1]+`</services>`)
}

func TestOnlyAnAdministratorMayReadOrChange(t *testing.T) {
	r := start(t, "")
	for _, message := range []string{``, `<add>` + inputs(once) + `</add>`} {
		_, err := send(t, r.Broker().Session(core.Client{Restricted: true}), message)
		ct.Refused(t, err, core.CodeDenied)
	}
	ct.Equal(t, r.Broker().Generation(), 1)
}

func TestABrokerWithoutAConfigurationSaysSo(t *testing.T) {
	broker, err := core.Start(t.Context(), core.Select(content.Dispatcher, configuration.Configuration), core.Options{})
	ct.Must(t, err)
	defer broker.Close(context.Background())
	_, err = send(t, broker.Session(core.Client{}), "")
	ct.Refused(t, err, core.CodeUnavailable, "not started from a configuration")
}
