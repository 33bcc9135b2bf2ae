package console

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/web"
)

func button(action panel.Action, values panel.Values) object {
	return object{"action": action.Name, "label": cmp.Or(action.Label, action.Name), "confirm": action.Confirm, "values": values}
}

func (d *drawing) form(f panel.Form) object {
	action, err := d.page.action(f.Action)
	if err != nil {
		d.blame(err)
	}
	fields := []object{}
	for _, p := range action.Params {
		spec := p.Spec()
		value, given := f.Values[spec.Name]
		if spec.Secret {
			value = ""
		} else if !given {
			value = spec.Default
		}
		fields = append(fields, object{
			"name": spec.Name, "doc": spec.Doc, "type": spec.Type, "choices": spec.Choices, "value": value,
			"required": spec.Required, "repeated": spec.Repeated, "secret": spec.Secret,
		})
	}
	return object{"kind": "form", "title": f.Title, "fields": fields, "button": button(action, nil)}
}

func (c *console) act(r *http.Request, session *core.Session) (any, error) {
	p, err := c.panelNamed(r.PathValue("panel"))
	if err != nil {
		return nil, err
	}
	action, err := p.action(r.PathValue("action"))
	if err != nil {
		return nil, err
	}
	request, err := requestOf(r, session)
	if err != nil {
		return nil, err
	}
	body, err := web.ReadBody(r, c.broker.Limits().Subscription, "subscription")
	if err != nil {
		return nil, err
	}
	var values panel.Values
	if err := json.Unmarshal(body, &values); err != nil {
		return nil, core.Errorf(core.CodeSyntax, "an action takes a JSON object of strings: %w", err)
	}
	args, err := action.Params.Bind(asElement(action, values), core.Arity{})
	if err != nil {
		return nil, err
	}
	message, err := action.Do(request, args)
	if err != nil {
		return nil, err
	}
	client := session.Client()
	c.broker.Logger().Info("an administrator used the console",
		"panel", p.name(), "action", action.Name, "address", client.Address, "principal", client.Principal.Name)
	return object{"message": message}, nil
}

// asElement gives each value the name of its field as its place, which is how the page finds a problem's field.
func asElement(action panel.Action, values panel.Values) *core.Element {
	e := core.NewElement(action.Name)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		texts := []string{values[name]}
		if slices.ContainsFunc(action.Params, func(p core.Param) bool { return p.Spec().Name == name && p.Spec().Repeated }) {
			texts = strings.FieldsFunc(values[name], func(r rune) bool { return r == '\n' || r == '\r' })
		}
		for _, text := range texts {
			if text != "" {
				e.Attrs = append(e.Attrs, core.Attr{Name: name, Value: text, Position: core.Position{File: name, Line: 1}})
			}
		}
	}
	return e
}
