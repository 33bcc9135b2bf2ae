package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

// printAnswer prints a line for each record or, as text, a table.
func (a *app) printAnswer(command string, answer control.Answer) error {
	records, table := layOut(answer)
	if len(records) == 0 && a.outputFormat() == formatText {
		a.say("espalier: there are no %s", command)
		return nil
	}
	return a.printRecords(records, table)
}

func (a *app) printRecords(records []any, table [][]any) error {
	out := a.newPrinter()
	if out.format == formatText {
		out.line(aligned(table))
		return out.flush()
	}
	marshal := json.Marshal
	if out.format == formatXML {
		marshal = xml.Marshal
	}
	for _, record := range records {
		line, err := marshal(record)
		if err != nil {
			return err
		}
		out.line(append(out.buffer, line...))
	}
	return out.flush()
}

func layOut(answer control.Answer) (records []any, table [][]any) {
	add := func(record any, heading []any, row ...any) {
		if len(records) == 0 {
			table = append(table, heading)
		}
		records, table = append(records, record), append(table, row)
	}
	for _, q := range answer.Queues {
		add(q, []any{"NAME", "QUEUED", "BYTES", "DELIVERED", "DROPPED", "TOPICS", "READER"},
			q.Name, q.Queued, q.Bytes, q.Delivered, q.Dropped, q.Topics, presence(q.Connected, q.Address))
	}
	for _, t := range answer.Topics {
		add(t, []any{"TOPIC", "QUEUE", "STATE"}, t.Topic, t.Queue, cmp.Or(t.Fault, "in force"))
	}
	for _, p := range answer.Publishers {
		add(p, []any{"NAME", "PUBLISHED", "BYTES", "LAST", "CONNECTION"},
			p.Name, p.Published, p.Bytes, p.Last.Local().Format(time.DateTime), presence(p.Connected, p.Address))
	}
	switch {
	case answer.Done != nil:
		return []any{answer.Done}, [][]any{{answer.Done.Message}}
	case answer.Status != nil:
		return []any{answer.Status}, statusTable(answer.Status)
	}
	return records, table
}

func statusTable(s *control.Status) [][]any {
	state, safestore := "active", "off"
	if s.Paused {
		state = fmt.Sprintf("paused, %d waiting", s.Held)
	}
	if s.Safestore {
		safestore = "on"
	}
	return [][]any{
		{"state", state}, {"format", s.Format}, {"safestore", safestore},
		{"publishers connected", s.Publishers}, {"subscribers connected", s.Subscribers}, {"queues", s.Queues}, {"topics", s.Topics},
		{"published", s.Published}, {"published bytes", s.PublishedBytes}, {"sorted", s.Sorted}, {"delivered", s.Delivered}, {"undelivered", s.Queued},
	}
}

func presence(connected bool, address string) string {
	if !connected {
		return "-"
	}
	return cmp.Or(address, "connected")
}

// aligned returns the rows without a final newline.
func aligned(table [][]any) []byte {
	var text bytes.Buffer
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range table {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = parser.Printable(fmt.Sprint(cell))
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) // a buffer takes all
	}
	_ = columns.Flush()
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}
