package console

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/explain"
	"github.com/espalier-pubsub/espalier/services/web"
)

var subscriptionsPanel = panel.Panel{
	Name: "subscriptions", Title: "Subscriptions", Doc: "Those in force. Open one to watch its evaluation tree.", View: listSubscriptions,
}

var workbenchPanel = panel.Panel{
	Name: "workbench", Title: "Workbench", Doc: "Write a subscription, publish events, and see what each node makes of them.",
	Files: embeddedFolder("panels/workbench"),
}

func listSubscriptions(r *panel.Request) ([]panel.Section, error) {
	broker := r.Session.Broker()
	t := panel.Table{
		Title: "In force", Columns: []string{"ID", "Subscriber", "Waiting", "Size", "Subscription"},
		Empty: "There are no subscriptions. The workbench can make one.",
	}
	for _, s := range broker.Subscriptions() {
		waiting, size := s.Backlog()
		t.Rows = append(t.Rows, []panel.Cell{
			panel.Link{Text: s.ID(), Panel: "workbench", Query: map[string]string{"watch": s.ID()}},
			subscriber(s), waiting, panel.Bytes(size),
			func() panel.Cell { return panel.Code(maskedText(broker, s, parser.AppendElement)) },
		})
	}
	return []panel.Section{t}, nil
}

func subscriber(s *core.Subscription) string {
	if s.Session() == nil {
		return "the configuration"
	}
	client := s.Session().Client()
	place := cmp.Or(client.Address, client.Link, "this process")
	if name := s.Principal().Name; name != "" {
		return name + " at " + place
	}
	return place
}

// maskedText returns a subscription's document without its secrets. Only a configuration can find those,
// so a broker that was started without one shows no documents.
func maskedText(broker *core.Broker, s *core.Subscription, write func([]byte, *core.Element) []byte) string {
	configuration, ok := broker.Reconfigurer().(editable)
	if !ok {
		return ""
	}
	root, err := parser.Document("", s.Text(), broker.Limits())
	if err != nil { // a program made it from elements
		return ""
	}
	return string(write(nil, configuration.Mask(root)))
}

// subscriptionTree answers with what the workbench draws before the first step of a trace.
func subscriptionTree(r *http.Request, session *core.Session) (any, error) {
	id := r.URL.Query().Get("id")
	s := session.Broker().Subscription(id)
	if s == nil {
		return nil, core.Errorf(core.CodeNotFound, "there is no subscription %s", core.Quote(id))
	}
	return object{
		"step": json.RawMessage(explain.Step{Trace: s.Snapshot(), Subscription: id}.AppendJSON(nil)),
		"text": maskedText(session.Broker(), s, parser.AppendIndented),
	}, nil
}

func checkSubscription(r *http.Request, session *core.Session) (any, error) {
	limits := session.Broker().Limits()
	text, err := web.ReadText(r, limits.Subscription, "subscription")
	if err != nil {
		return nil, err
	}
	source, err := parser.Subscription("", text, limits)
	if err == nil {
		err = session.Broker().CheckSubscription(source)
	}
	return verdict(err), nil
}

// verdict is the answer to a check, which has succeeded even if it found problems.
func verdict(problems error) any {
	if problems == nil {
		return object{}
	}
	return json.RawMessage(parser.AppendErrorJSON(nil, problems))
}
