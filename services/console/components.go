package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

var componentsPanel = panel.Panel{
	Name: "components", Title: "Components", Doc: "What the configuration selects, and what else this build offers.", View: viewComponents,
}

func viewComponents(r *panel.Request) ([]panel.Section, error) {
	broker := r.Session.Broker()
	selected := declarations(broker.Components())
	others := slices.DeleteFunc(declarations(broker.Plan().Known.All()), func(d core.Declaration) bool {
		_, found := slices.BinarySearchFunc(selected, d, byKindAndName)
		return found
	})
	if !r.Query.Has("name") {
		return []panel.Section{componentTable("Selected", selected), componentTable("Not selected", others)}, nil
	}
	wanted := core.Declaration{Kind: core.Kind(r.Query.Get("kind")), Name: r.Query.Get("name")}
	if i, found := slices.BinarySearchFunc(selected, wanted, byKindAndName); found {
		return describe(selected[i], panel.Badge{Text: "selected", Tone: panel.Good}), nil
	}
	if i, found := slices.BinarySearchFunc(others, wanted, byKindAndName); found {
		return describe(others[i], panel.Badge{Text: "not selected"}), nil
	}
	return nil, core.Errorf(core.CodeNotFound, "there is no component %s of the kind %s", core.Quote(wanted.Name), core.Quote(string(wanted.Kind)))
}

func byKindAndName(a, b core.Declaration) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)))
}

// declarations returns one for each component, however often it is selected.
func declarations(components []core.Component) (all []core.Declaration) {
	for _, c := range components {
		all = append(all, c.Declaration())
	}
	slices.SortFunc(all, byKindAndName)
	return slices.CompactFunc(all, func(a, b core.Declaration) bool { return byKindAndName(a, b) == 0 })
}

func componentTable(title string, components []core.Declaration) panel.Table {
	t := panel.Table{Title: title, Columns: []string{"Name", "Kind", "Purpose"}, Empty: "There are none."}
	for _, d := range components {
		link := panel.Link{Text: d.Name, Panel: "components", Query: map[string]string{"kind": string(d.Kind), "name": d.Name}}
		t.Rows = append(t.Rows, []panel.Cell{link, panel.Badge{Text: string(d.Kind)}, d.Doc})
	}
	return t
}

func describe(d core.Declaration, state panel.Badge) []panel.Section {
	facts := []panel.Figure{{Label: "Name", Value: d.Name}, {Label: "Kind", Value: string(d.Kind)}, {Label: "State", Value: state}}
	if len(d.Rules.Needs) > 0 {
		facts = append(facts, panel.Figure{Label: "Needs", Value: strings.Join(d.Rules.Needs, ", ")})
	}
	return []panel.Section{
		panel.Figures{Items: facts},
		panel.Text{Title: "Purpose and example", Body: d.Doc, Code: strings.TrimSpace(d.Example)},
		panel.Table{
			Title: "Parameters", Columns: []string{"Name", "Type", "Default", "Meaning"}, Rows: parameterRows("", d.Params), Empty: "It takes none.",
		},
	}
}

func parameterRows(prefix string, params core.Params) (rows [][]panel.Cell) {
	for _, p := range params {
		spec := p.Spec()
		shape, fallback := cmp.Or(strings.Join(spec.Choices, " or "), string(spec.Type)), panel.Cell(panel.Code(spec.Default))
		if spec.Repeated {
			shape += ", repeatable"
		}
		if spec.Required {
			fallback = panel.Badge{Text: "required", Tone: panel.Warning}
		}
		rows = append(rows, []panel.Cell{panel.Code(prefix + spec.Name), shape, fallback, spec.Doc})
		rows = append(rows, parameterRows(prefix+spec.Name+"/", spec.Params)...)
	}
	return rows
}
