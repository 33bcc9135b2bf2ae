package named

import (
	"fmt"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

// Panels implements [panel.Provider].
func (r *Registry) Panels() []panel.Panel {
	name := core.String("name").Required().Doc("The subscription's name.")
	return []panel.Panel{{
		Name: "named", Title: "Named subscriptions", View: r.view,
		Doc: "Subscriptions that outlast their connections, and what waits in their mailboxes.",
		Actions: []panel.Action{{
			Name: "delete", Label: "Delete", Params: core.Params{name},
			Confirm: "Delete the subscription, and all that waits for it?",
			Do: func(request *panel.Request, args *core.Args) (string, error) {
				return fmt.Sprintf("Deleted %s.", core.Quote(args.String("name"))), r.Delete(request.Context, request.Session, args.String("name"))
			},
		}},
	}}
}

func (r *Registry) view(request *panel.Request) ([]panel.Section, error) {
	tones := map[string]panel.Tone{Active: panel.Good, Suspended: panel.Bad, Ended: panel.Warning}
	table := panel.Table{
		Title:   "Subscriptions",
		Columns: []string{"Name", "State", "Durable", "Being read", "Waiting", "Size", "Leased", "Dropped", "Dead letters", "Fault", ""},
		Empty:   "There are none. PUT /v1/subscriptions/NAME makes one.",
	}
	for _, d := range r.List(request.Session) {
		var remove panel.Cell
		if !d.Standing {
			remove = panel.Button{Action: "delete", Values: panel.Values{"name": d.Name}}
		}
		table.Rows = append(table.Rows, []panel.Cell{
			d.Name, panel.Badge{Text: d.State, Tone: tones[d.State]}, d.Durable, d.Reading,
			d.Waiting, panel.Bytes(d.Bytes), d.Leased, d.Dropped, d.DeadLettered, d.Error, remove,
		})
	}
	return []panel.Section{table}, nil
}
