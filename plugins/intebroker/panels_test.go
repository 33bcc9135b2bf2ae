package intebroker_test

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

func (s *site) panel(name string) (panel.Panel, *panel.Request) {
	name, query, _ := strings.Cut(name, "?")
	values, _ := url.ParseQuery(query)
	for _, provider := range core.FindAll[panel.Provider](s.broker()) {
		for _, p := range provider.Panels() {
			if p.Name == name {
				return p, &panel.Request{Context: s.ctx, Session: s.Session(core.Client{}), Query: values}
			}
		}
	}
	s.t.Fatalf("there is no panel %s", name)
	return panel.Panel{}, nil
}

func (s *site) view(name string) []panel.Section {
	p, r := s.panel(name)
	sections, err := p.View(r)
	must(s.t, err)
	return sections
}

func (s *site) act(name, action string, values panel.Values) (string, error) {
	p, r := s.panel(name)
	chosen, given := p.Actions[slices.IndexFunc(p.Actions, func(a panel.Action) bool { return a.Name == action })], core.NewElement(action)
	for name, lines := range values {
		for line := range strings.Lines(lines) {
			given.Attrs = append(given.Attrs, core.Attr{Name: name, Value: strings.TrimSuffix(line, "\n")})
		}
	}
	args, err := chosen.Params.Bind(given, core.Arity{})
	must(s.t, err)
	return chosen.Do(r, args)
}

// press uses the first button of an action that a panel shows.
func (s *site) press(name, action string) string {
	s.t.Helper()
	var buttons []panel.Button
	for _, section := range s.view(name) {
		if figures, ok := section.(panel.Figures); ok {
			buttons = append(buttons, figures.Buttons...)
		}
		table, _ := section.(panel.Table)
		for _, cell := range slices.Concat(table.Rows...) {
			several, _ := cell.([]panel.Button)
			one, _ := cell.(panel.Button)
			buttons = append(append(buttons, several...), one)
		}
	}
	i := slices.IndexFunc(buttons, func(b panel.Button) bool { return b.Action == action })
	if i < 0 {
		s.t.Fatalf("%s has no button %s", name, action)
	}
	message, err := s.act(name, action, buttons[i].Values)
	must(s.t, err)
	return message
}

func TestThePanelsShowTheServiceAndTheirButtonsWork(t *testing.T) {
	s := serve(t, inMemory)
	s.subscribe("billing", "//odd", "orders", "refunds")
	s.subscribe("shipping", "orders")
	must(t, s.Audit(s.ctx, "watch"))
	s.ask(200, "POST /v1/events", `{"@topic":"orders","@publisher":"SHOP"}`)
	_, err := s.client.Queue("shipping").Consume(s.ctx)
	must(t, err)
	says(t, fmt.Sprint(s.view("status")), "{active good}", "{Subscribers connected 1}", "{Undelivered 2}")
	says(t, fmt.Sprint(s.view("publishers")), "{Total messages 1}", "[SHOP 1 ")
	equal(t, len(s.view("queue-topics?queue=shipping")[0].(panel.Table).Rows), 1)

	equal(t, s.press("queue-topics", "removeTopic"), `Unsubscribed "billing" from "/odd".`)
	equal(t, s.press("queues", "flush"), `Flushed 1 notification from "billing".`)
	equal(t, s.press("queues", "unsubscribe"), `Unsubscribed "billing" from 2 topics.`)
	equal(t, s.press("queues", "disconnect"), `Disconnected 1 reader of "shipping".`)
	equal(t, s.press("queues", "remove"), `Deleted the queue "billing".`)
	equal(t, s.press("queues", "removeAuditor"), `Deleted the auditor "watch".`)
	s.press("status", "pause")
	says(t, fmt.Sprint(s.view("status")), "paused")
	equal(t, s.press("status", "resume"), "Resumed the publishers.")
	s.press("status", "shutdown")
	<-s.Closing()
}

// submit sends a form of the options as it is shown, but for some fields.
func (s *site) submit(action string, changes panel.Values) error {
	for _, section := range s.view("intebroker-options") {
		if form, ok := section.(panel.Form); ok && form.Action == action {
			maps.Copy(form.Values, changes)
			_, err := s.act("intebroker-options", action, form.Values)
			return err
		}
	}
	return errors.New("there is no such form")
}

// discovery stands for the real one, which would multicast.
var discovery = core.Service{
	Name: "discovery", Params: core.Params{core.String("name").Default("BROKER"), core.String("role")},
	New: func(*core.Setup) (any, error) { return new(int), nil },
}

func TestTheOptionsAmendTheConfigurationAndLeaveTheRestAlone(t *testing.T) {
	s := serve(t, onDisk(t.TempDir())+`<allow origin="https://app.example" admin="10.0.0.1"/><allow admin="10.0.0.2"/>
	  <services><service use="intebroker" pauseWait="5s"/><service use="discovery" role="standby"><name>OLD</name></service></services>`, discovery)
	configured := func(phrases ...string) { t.Helper(); says(t, string(s.running.Configuration()), phrases...) }
	says(t, fmt.Sprint(s.view("intebroker-options")), "{Queue threshold 200}", "name:OLD", "address:10.0.0.1\n10.0.0.2 from:listed")

	must(t, s.submit("messages", panel.Values{"format": "text", "safestore": "true"}))
	configured(`<pack use="intebroker" format="text" loadTopics="true" pauseWait="5s" safestore="true"/>`)
	must(t, s.submit("messages", panel.Values{"safestore": "false"}))
	equal(t, fmt.Sprint(s.status().Format, s.status().Safestore), "textfalse")

	must(t, s.submit("network", panel.Values{"name": "NEW", "pulse": "true"}))
	configured(`<service use="discovery" role="standby" name="NEW"/>`, `<service use="pulse"/>`)
	must(t, s.submit("network", panel.Values{"discovery": "false", "pulse": "false"}))
	says(t, fmt.Sprint(s.view("intebroker-options")), "discovery:false name:BROKER pulse:false")

	refused(t, s.submit("administrators", panel.Values{"address": "everyone"}), core.CodeBadValue, `"everyone"`)
	refused(t, s.submit("administrators", panel.Values{"address": ""}), core.CodeBadValue, "at least one address")
	must(t, s.submit("administrators", panel.Values{"from": "all"}))
	says(t, fmt.Sprint(s.view("intebroker-options")), "from:all")
	s.ask(200, "GET /v1/intebroker", "", remote...)
	must(t, s.submit("administrators", panel.Values{"from": "none"}))
	s.ask(403, "GET /v1/intebroker", "", remote...)
	configured(`<allow origin="https://app.example"/>`)
}
