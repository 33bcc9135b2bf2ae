package intebroker

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

const (
	group       = "InteBroker"
	queuesPanel = "queues"
	topicsPanel = "queue-topics"
)

// Panels implements [panel.Provider].
func (q *queues) Panels() []panel.Panel {
	removeTopic := q.action("removeTopic", "Remove topic", "Stop putting this topic's events into the queue?")
	return []panel.Panel{
		{Name: panel.Status, View: q.viewStatus, Actions: []panel.Action{
			q.action("pause", "Pause publishers", ""),
			q.action("resume", "Resume publishers", ""),
			q.action("shutdown", "Shut down", "Stop the service? It cannot be started again from here."),
		}},
		{
			Name: queuesPanel, Title: "Queues", Group: group, Doc: "Each named subscriber has one queue, across all its topics.",
			View: q.viewQueues,
			Actions: []panel.Action{
				q.action("flush", "Flush", "Drop all that waits in this queue?"),
				q.action("unsubscribe", "Unsubscribe", "Take all topics from this queue?"),
				q.action("disconnect", "Disconnect", "End the connection of this queue's reader?"),
				q.action("remove", "Delete", "Delete this queue, with its topics and all that waits in it?"),
				q.action("removeAuditor", "Delete", "Delete this auditor, with all that waits for it?"),
			},
		},
		{
			Name: topicsPanel, Title: "Topics", Group: group, Doc: "An event without a recipient goes to each queue that has its topic.",
			View: q.viewTopics, Actions: []panel.Action{q.action("subscribe", "Subscribe", ""), removeTopic},
		},
		{
			Name: "publishers", Title: "Publishers", Group: group, Doc: "What has been published under each name since the service started.",
			View: q.viewPublishers,
		},
		optionsPanel,
	}
}

func (q *queues) action(name, label, confirm string) panel.Action {
	c := commandNamed(name)
	return panel.Action{Name: name, Label: label, Confirm: confirm, Params: c.params, Do: func(r *panel.Request, args *core.Args) (string, error) {
		answer, err := q.do(c, &core.Request{Args: args, Context: r.Context, Session: r.Session})
		if err != nil {
			return "", err
		}
		return sentence(answer.Done.Message), nil
	}}
}

// sentence leaves alone a message that begins with a quoted name.
func sentence(message string) string { return strings.ToUpper(message[:1]) + message[1:] + "." }

func (q *queues) viewStatus(*panel.Request) ([]panel.Section, error) {
	s := q.totals()
	state, toggle := panel.Badge{Text: "active", Tone: panel.Good}, "pause"
	if s.Paused {
		state, toggle = panel.Badge{Text: fmt.Sprintf("paused, %d waiting", s.Held), Tone: panel.Warning}, "resume"
	}
	return []panel.Section{
		panel.Figures{
			Title: group,
			Items: []panel.Figure{
				{Label: "State", Value: state},
				{Label: "Publishers connected", Value: s.Publishers},
				{Label: "Subscribers connected", Value: s.Subscribers},
				{Label: "Sorted", Value: s.Sorted},
				{Label: "Delivered", Value: s.Delivered},
				{Label: "Undelivered", Value: s.Queued},
			},
			Buttons: []panel.Button{{Action: toggle}, {Action: "shutdown"}},
		},
		panel.Chart{Title: "Queues, each second", Series: []panel.Series{
			{Label: "Sorted", Component: queuesService.Name, Metric: "queue_sorted_total"},
			{Label: "Delivered", Component: queuesService.Name, Metric: "queue_delivered_total"},
		}},
		panel.Chart{Title: "Undelivered", Series: []panel.Series{{Label: "In queues", Component: queuesService.Name, Metric: "queue_waiting"}}},
	}, nil
}

func presence(connected bool, address string) panel.Cell {
	if !connected {
		return panel.Badge{Text: "away"}
	}
	return panel.Badge{Text: cmp.Or(address, "connected"), Tone: panel.Good}
}

func (q *queues) viewQueues(*panel.Request) ([]panel.Section, error) {
	s := q.totals()
	table := panel.Table{
		Title:   "Subscribers",
		Columns: []string{"Subscriber", "Queued", "Size", "Delivered", "Dropped", "Topics", "Reader", ""},
		Empty:   "There are no queues yet. Subscribing to a topic makes one, and so does an event with a recipient.",
	}
	for _, row := range q.list(queuePrefix, true) {
		topics := panel.Link{Text: strconv.Itoa(row.Topics), Panel: topicsPanel, Query: map[string]string{"queue": row.Name}}
		table.Rows = append(table.Rows, []panel.Cell{
			row.Name, row.Queued, panel.Bytes(row.Bytes), row.Delivered, row.Dropped, topics, presence(row.Connected, row.Address), buttonsOf(row),
		})
	}
	sections := []panel.Section{
		panel.Figures{Items: []panel.Figure{
			{Label: "Queues", Value: s.Queues}, {Label: "Connected", Value: s.Subscribers},
			{Label: "Sorted", Value: s.Sorted}, {Label: "Queued", Value: s.Queued}, {Label: "Delivered", Value: s.Delivered},
		}},
		table,
	}
	auditors := panel.Table{Title: "Auditors", Columns: []string{"Auditor", "Queued", "Size", "Delivered", "Reader", ""}}
	for _, row := range q.list(auditorPrefix, true) {
		remove := panel.Button{Action: "removeAuditor", Values: panel.Values{"auditor": row.Name}}
		auditors.Rows = append(auditors.Rows, []panel.Cell{row.Name, row.Queued, panel.Bytes(row.Bytes), row.Delivered, presence(row.Connected, row.Address), remove})
	}
	if len(auditors.Rows) > 0 {
		sections = append(sections, auditors)
	}
	return sections, nil
}

// buttonsOf offers only what would change something.
func buttonsOf(row control.Queue) (buttons []panel.Button) {
	offer := func(action string, useful bool) {
		if useful {
			buttons = append(buttons, panel.Button{Action: action, Values: panel.Values{"queue": row.Name}})
		}
	}
	offer("disconnect", row.Connected)
	offer("flush", row.Queued > 0)
	offer("unsubscribe", row.Topics > 0)
	offer("remove", true)
	return buttons
}

func (q *queues) viewTopics(r *panel.Request) ([]panel.Section, error) {
	table := panel.Table{Title: "Topics and their subscribers", Columns: []string{"Topic", "Subscriber", "State", ""}, Empty: "No queue has a topic."}
	queues, only := q.list(queuePrefix, false), r.Query.Get("queue")
	if only != "" {
		queues = []control.Queue{{Name: only}}
		table.Title, table.Empty = "Topics of "+only, "It has none."
	}
	for _, row := range q.listTopics(queues) {
		state := panel.Badge{Text: "in force", Tone: panel.Good}
		if row.Fault != "" {
			state = panel.Badge{Text: row.Fault, Tone: panel.Bad}
		}
		remove := panel.Button{Action: "removeTopic", Values: panel.Values{"queue": row.Queue, "topic": "/" + row.Topic}}
		table.Rows = append(table.Rows, []panel.Cell{panel.Code(row.Topic), row.Queue, state, remove})
	}
	return []panel.Section{table, panel.Form{Title: "Subscribe a queue to a topic", Action: "subscribe", Values: panel.Values{"queue": only}}}, nil
}

func (q *queues) viewPublishers(r *panel.Request) ([]panel.Section, error) {
	events, bytes, err := q.traffic(r.Context)
	if err != nil {
		return nil, err
	}
	table := panel.Table{
		Title:   "Named publishers",
		Columns: []string{"Publisher", "Published", "Size", "Last", "Connection"},
		Empty:   "No event has named its publisher yet.",
		Note:    "The totals include events that name no publisher. Sizes are those in memory.",
	}
	for _, p := range q.publishers.list() {
		table.Rows = append(table.Rows, []panel.Cell{p.Name, p.Published, panel.Bytes(p.Bytes), p.Last, presence(p.Connected, p.Address)})
	}
	return []panel.Section{
		panel.Figures{Items: []panel.Figure{
			{Label: "Connected", Value: q.publishers.connected()}, {Label: "Total messages", Value: events},
			{Label: "Total size", Value: panel.Bytes(bytes)}, {Label: "Average size", Value: panel.Bytes(bytes / max(events, 1))},
		}},
		table,
	}, nil
}
