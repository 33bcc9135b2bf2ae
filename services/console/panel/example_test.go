package panel_test

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

// tally is a service that counts events.
type tally struct{ seen atomic.Int64 }

func (t *tally) Observe(*core.Tx, *core.Event) { t.seen.Add(1) }

func (t *tally) Panels() []panel.Panel {
	return []panel.Panel{{
		Name: "tally", Title: "Tally", Group: "My pack",
		View: func(*panel.Request) ([]panel.Section, error) {
			return []panel.Section{
				panel.Figures{Items: []panel.Figure{{Label: "Seen", Value: t.seen.Load()}}},
				panel.Form{Title: "Start again", Action: "set"},
			}, nil
		},
		Actions: []panel.Action{{
			Name: "set", Label: "Set", Confirm: "Forget the count?",
			Params: core.Params{core.Int("from").Default("0").Doc("Where to count from.")},
			Do: func(_ *panel.Request, args *core.Args) (string, error) {
				t.seen.Store(int64(args.Int("from")))
				return "The count is set.", nil
			},
		}},
	}}
}

// A panel can be tried with no console and no browser.
func Example() {
	ctx := context.Background()
	service := core.Service{Name: "tally", New: func(*core.Setup) (any, error) { return new(tally), nil }}
	broker, err := core.Start(ctx, core.Select(content.Dispatcher, service), core.Options{})
	if err != nil {
		panic(err)
	}
	defer broker.Close(ctx)
	request := &panel.Request{Context: ctx, Session: broker.Session(core.Client{})}
	page := core.FindAll[panel.Provider](broker)[0].Panels()[0]

	set := page.Actions[0]
	args, _ := set.Params.Bind(core.NewElement("set", "from", "41"), core.Arity{})
	fmt.Println(set.Do(request, args))
	fmt.Println(request.Session.Publish(ctx, &core.Event{}))
	sections, _ := page.View(request)
	fmt.Println(sections[0].(panel.Figures).Items)
	// Output:
	// The count is set. <nil>
	// {1 0 0} <nil>
	// [{Seen 42}]
}
