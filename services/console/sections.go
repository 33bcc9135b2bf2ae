package console

import (
	"fmt"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

// drawing turns the sections of one page into what the browser shows.
type drawing struct {
	page    *page
	history *history
	tables  map[string]tableChoice // by title
	fault   error                  // the first mistake of the panel's author
}

func (d *drawing) part(part panel.Panel, r *panel.Request) (drawn []object, err error) {
	if part.View == nil {
		return nil, nil
	}
	sections, err := part.View(r)
	if err != nil {
		return nil, err
	}
	d.fault = nil
	for _, section := range sections {
		drawn = append(drawn, d.section(section))
	}
	return drawn, d.fault
}

func (d *drawing) blame(err error) {
	if d.fault == nil {
		d.fault = core.Errorf(core.CodeInternal, "the panel cannot be drawn: %v", err)
	}
}

func (d *drawing) section(section panel.Section) object {
	switch s := section.(type) {
	case panel.Figures:
		items := []object{}
		for _, item := range s.Items {
			items = append(items, object{"label": item.Label, "value": d.cell(item.Value)})
		}
		return object{"kind": "figures", "title": s.Title, "items": items, "buttons": d.buttons(s.Buttons...)}
	case panel.Chart:
		return d.history.chart(s)
	case panel.Table:
		return d.table(s)
	case panel.Form:
		return d.form(s)
	case panel.Text:
		return object{"kind": "text", "title": s.Title, "body": s.Body, "code": s.Code}
	}
	d.blame(fmt.Errorf("a %T is not a section", section))
	return nil
}

func (d *drawing) buttons(buttons ...panel.Button) []object {
	drawn := []object{}
	for _, b := range buttons {
		action, err := d.page.action(b.Action)
		if err != nil {
			d.blame(err)
		}
		drawn = append(drawn, button(action, b.Values))
	}
	return drawn
}
