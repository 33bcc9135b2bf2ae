package knownow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/router"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

const (
	explorerName = "kn-explorer"
	mostExplored = 5000 // subtopics or events of one topic, since the broker waits while they are gathered
)

func (s *server) explorerPanel() panel.Panel {
	topic, id := core.String("topic").Required(), core.String("id").Required()
	return panel.Panel{
		Name: explorerName, Title: "KN Explorer", Group: panelGroup, Doc: "The router's topics, with their events and routes.",
		View: s.explore,
		Actions: []panel.Action{
			{Name: "publish", Label: "Publish", Params: core.Params{topic, core.String("payload")}, Do: onTopic("The event is published.",
				func(ctx context.Context, session *core.Session, name string, a *core.Args) error {
					return s.router.Notify(ctx, session, name, wire.Form{{Name: wire.Payload, Value: a.String("payload")}})
				})},
			{Name: "clear", Label: "Clear", Confirm: "Delete all of the topic's events?", Params: core.Params{topic}, Do: onTopic("The topic is cleared.",
				func(ctx context.Context, session *core.Session, name string, _ *core.Args) error {
					return s.router.ClearTopic(ctx, session, name)
				})},
			{Name: "delete-topic", Label: "Delete", Confirm: "Delete the topic with its events, routes and subtopics?", Params: core.Params{topic}, Do: onTopic("The topic is deleted.",
				func(ctx context.Context, session *core.Session, name string, _ *core.Args) error {
					return s.router.DeleteTopic(ctx, session, name)
				})},
			{Name: "delete-event", Label: "Delete", Confirm: "Delete the event?", Params: core.Params{topic, id}, Do: onTopic("The event is deleted.",
				func(ctx context.Context, session *core.Session, name string, a *core.Args) error {
					return s.router.DeleteEvent(ctx, session, name, a.String("id"))
				})},
			{Name: "delete-route", Label: "Delete", Confirm: "Delete the route?", Params: core.Params{topic, id}, Do: onTopic("The route is deleted.",
				func(ctx context.Context, session *core.Session, name string, a *core.Args) error {
					return s.router.DeleteRoute(ctx, session, name, a.String("id"))
				})},
		},
	}
}

func onTopic(done string, do func(context.Context, *core.Session, string, *core.Args) error) func(*panel.Request, *core.Args) (string, error) {
	return func(r *panel.Request, a *core.Args) (string, error) {
		name, err := wire.Topic(a.String("topic"))
		if err != nil {
			return "", a.Errorf("topic", "%w", err)
		}
		return done, do(r.Context, r.Session, name, a)
	}
}

func (s *server) explore(r *panel.Request) ([]panel.Section, error) {
	name, err := wire.Topic(cmp.Or(r.Query.Get("topic"), wire.Root))
	if err != nil {
		return nil, err
	}
	t, err := s.router.Inspect(r.Context, r.Session, name, mostExplored)
	if err != nil {
		return nil, err
	}
	head := panel.Figures{Title: "Topic " + name, Items: []panel.Figure{
		{Label: "Subtopics", Value: t.Subtopics}, {Label: "Events", Value: t.Events}, {Label: "Routes", Value: t.Routes}, {Label: "Kind", Value: kindOf(t.Summary)},
	}}
	if parent, _ := wire.Split(name); name != wire.Root {
		head.Items = append(head.Items, panel.Figure{Label: "Parent", Value: topicLink(parent, parent)})
	}
	if len(t.Properties) > 0 {
		head.Items = append(head.Items, panel.Figure{Label: "Properties", Value: headerList(t.Properties)})
	}
	if t.Events > 0 {
		head.Buttons = []panel.Button{{Action: "clear", Values: panel.Values{"topic": name}}}
	}
	publish := panel.Form{Title: "Publish an event", Action: "publish", Values: panel.Values{"topic": name}}
	return []panel.Section{head, subtopicTable(t), eventTable(t), routeTable(t), publish}, nil
}

func topicLink(text, name string) panel.Link {
	return panel.Link{Text: text, Panel: explorerName, Query: map[string]string{"topic": name}}
}

func kindOf(t router.Summary) panel.Badge {
	kind := panel.Badge{Text: "volatile"}
	if t.Persistent {
		kind = panel.Badge{Text: "persistent", Tone: panel.Good}
	}
	if t.Journal {
		kind.Text += " journal"
	}
	return kind
}

func headerList(headers wire.Form, without ...string) panel.Code {
	var pairs []string
	for _, h := range headers {
		if !slices.Contains(without, h.Name) {
			pairs = append(pairs, h.Name+": "+h.Value)
		}
	}
	return panel.Code(strings.Join(pairs, " · "))
}

func shortfall(shown, total int) string {
	if shown < mostExplored || shown == total {
		return ""
	}
	return fmt.Sprintf("Only %d of %d are listed.", shown, total)
}

func subtopicTable(t router.Inspection) panel.Table {
	table := panel.Table{
		Title: "Subtopics", Columns: []string{"Name", "Subtopics", "Events", "Routes", "Kind", ""},
		Empty: "The topic has no subtopics.", Note: shortfall(len(t.Children), t.Subtopics),
	}
	slices.SortFunc(t.Children, func(a, b router.Summary) int { return cmp.Compare(a.Name, b.Name) })
	for _, c := range t.Children {
		_, last := wire.Split(c.Name)
		table.Rows = append(table.Rows, []panel.Cell{
			topicLink(last, c.Name), c.Subtopics, c.Events, c.Routes, kindOf(c), panel.Button{Action: "delete-topic", Values: panel.Values{"topic": c.Name}},
		})
	}
	return table
}

func eventTable(t router.Inspection) panel.Table {
	table := panel.Table{
		Title: "Events", Columns: []string{"ID", "Payload", "Headers", "Expires", ""},
		Empty: "The topic retains no events that you may read.", Note: shortfall(len(t.Retained), t.Events),
	}
	for _, kept := range t.Retained {
		id := wire.Header(kept.Event, wire.ID)
		var expires panel.Cell = kept.Expires
		if kept.Expires.IsZero() {
			expires = "never"
		}
		table.Rows = append(table.Rows, []panel.Cell{
			panel.Code(id),
			func() panel.Cell { return wire.FormOf(kept.Event, nil).Get(wire.Payload) },
			func() panel.Cell { return headerList(wire.FormOf(kept.Event, nil), wire.ID, wire.Payload) },
			expires, panel.Button{Action: "delete-event", Values: panel.Values{"topic": t.Name, "id": id}},
		})
	}
	return table
}

func routeTable(t router.Inspection) panel.Table {
	table := panel.Table{Title: "Routes", Columns: []string{"ID", "To", "Headers", ""}, Empty: "No route leads out of the topic."}
	for _, e := range t.Outbound {
		route := wire.FormOf(e, nil)
		var remove panel.Cell
		if !t.Journal { // whose one route is its tunnel
			remove = panel.Button{Action: "delete-route", Values: panel.Values{"topic": t.Name, "id": route.Get(wire.ID)}}
		}
		table.Rows = append(table.Rows, []panel.Cell{panel.Code(route.Get(wire.ID)), route.Get(wire.Payload), headerList(route, wire.ID, wire.Payload), remove})
	}
	return table
}
