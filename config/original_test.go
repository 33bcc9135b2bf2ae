package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

func class(tag, name string) string {
	return fmt.Sprintf("<%s><javaClassName> edu.uci.isr.yancees.server.%s </javaClassName></%[1]s>", tag, name)
}

func plugin(label, mainClass, depends string) string {
	return "<subscription><plugin><name>" + label + "</name>" + class("mainClass", "plugin.subscription."+mainClass) +
		"<depends>" + depends + "</depends></plugin></subscription>"
}

var inTheOriginalForm = `<dispatcher><server><name>switch.server</name><uri/></server>` + class("adapter", "dispatcher.switcher.FastSwitcherAdapter") +
	`</dispatcher>` + plugin("then.plugin", "correlation.ThenPlugin", "switch.server require.plugin") + plugin("require.plugin", "require.RequirePlugin", "")

func TestAClassSelectsTheComponentThatDoesItsJob(t *testing.T) {
	plan := parse(t, string(ct.Document(inTheOriginalForm)))
	ct.Equal(t, selected(plan), "pack:basics dispatcher:topic operator:then predicate:require")
	ct.Equal(t, strings.Join(plan.Uses[2].Needs, " "), "dispatcher:topic predicate:require")
}

func TestFaultsInTheOriginalForm(t *testing.T) {
	for _, f := range []fault{
		{plugin("a", "correlation.ThenPlugin", "missing.plugin"), core.CodeMissingNeed, `the operator "then" needs "missing.plugin"`},
		{plugin("a", "correlation.ThenPlugin", "b") + plugin("b", "correlation.OrPlugin", "a"), core.CodeCycle, "then → or → then"},
		{plugin("a", "ThenPlugn", "") + plugin("b", "correlation.OrPlugin", "a"), core.CodeUnknownComponent,
			`did you mean "edu.uci.isr.yancees.server.plugin.subscription.correlation.ThenPlugin"?`},
		{plugin("a", "Mine", ""), core.CodeUnknownComponent, `select a component by its name instead`},
		{plugin("a", "correlation.AndPlugin", ""), core.CodeUnknownComponent, `stands for the subscription plug-in "and", which this build does not have`},
		{services("<service>" + class("mainClass", "plugin.notification.push.PushPlugin") + "</service>"), core.CodeUnknownComponent,
			"belongs in <notification>, not in <services>"},
		{services("<service>" + class("factoryClass", "Any") + "</service>"), core.CodeMissingParameter, `needs the parameter "mainClass"`},
	} {
		expectFaults(t, f)
	}
}

func TestAServersAddressGoesToADispatcherThatTakesOne(t *testing.T) {
	var url string
	siena := core.Dispatcher{Name: "siena", Params: core.Params{core.String("url").Required()}, New: func(s *core.Setup) (core.Index, error) {
		url = s.String("url")
		return topic.Dispatcher.New(s)
	}}
	ct.Must(t, ct.Check(t, `<dispatcher><server><uri>tcp:localhost:1234</uri></server>`+class("adapter", "dispatcher.siena.SienaRemoteAdapter")+`</dispatcher>`, siena))
	ct.Equal(t, url, "tcp:localhost:1234")
}
