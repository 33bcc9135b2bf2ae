package console

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/url"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

// page is the panels that share a name.
type page struct {
	parts   []panel.Panel
	actions []panel.Action
	files   fs.FS
}

func (p *page) name() string { return p.parts[0].Name }

func (c *console) pages() (pages []*page) {
	panels := c.ownPanels()
	for _, provider := range core.FindAll[panel.Provider](c.broker) {
		panels = append(panels, provider.Panels()...)
	}
	for _, part := range append(panels, c.logPanel()) {
		i := slices.IndexFunc(pages, func(p *page) bool { return p.name() == part.Name })
		if i < 0 {
			i, pages = len(pages), append(pages, new(page))
		}
		p := pages[i]
		if p.parts, p.actions = append(p.parts, part), append(p.actions, part.Actions...); p.files == nil {
			p.files = part.Files
		}
	}
	return pages
}

func (c *console) panelNamed(name string) (*page, error) {
	var names []string
	for _, p := range c.pages() {
		if p.name() == name {
			return p, nil
		}
		names = append(names, p.name())
	}
	return nil, core.Errorf(core.CodeNotFound, "there is no panel %s%s", core.Quote(name), core.Suggest(name, names))
}

func (p *page) action(name string) (panel.Action, error) {
	var names []string
	for _, a := range p.actions {
		if a.Name == name {
			return a, nil
		}
		names = append(names, a.Name)
	}
	return panel.Action{}, core.Errorf(core.CodeNotFound, "the panel %s has no action %s%s",
		core.Quote(p.name()), core.Quote(name), core.Suggest(name, names))
}

func (c *console) menu(*http.Request, *core.Session) (any, error) {
	var entries []object
	for _, p := range c.pages() {
		first := p.parts[0]
		entries = append(entries, object{
			"name": first.Name, "title": cmp.Or(first.Title, first.Name), "group": first.Group, "doc": first.Doc,
			"script": hasFile(p.files, "panel.js"), "style": hasFile(p.files, "panel.css"),
		})
	}
	return object{"panels": entries}, nil
}

// requestOf takes the page's own query from the parameter "query", so that a panel may use any name in it.
func requestOf(r *http.Request, session *core.Session) (*panel.Request, error) {
	query, err := url.ParseQuery(r.URL.Query().Get("query"))
	if err != nil {
		return nil, core.Errorf(core.CodeSyntax, "cannot read the query in the page's address: %w", err)
	}
	return &panel.Request{Context: r.Context(), Session: session, Query: query}, nil
}

func (c *console) view(r *http.Request, session *core.Session) (any, error) {
	p, err := c.panelNamed(r.PathValue("panel"))
	if err != nil {
		return nil, err
	}
	request, err := requestOf(r, session)
	if err != nil {
		return nil, err
	}
	d := drawing{page: p, history: c.history}
	if err := json.Unmarshal([]byte(cmp.Or(r.URL.Query().Get("tables"), "{}")), &d.tables); err != nil {
		return nil, core.Errorf(core.CodeSyntax, `cannot read the parameter "tables": %w`, err)
	}
	sections := []object{}
	for _, part := range p.parts {
		drawn, err := d.part(part, request)
		if err != nil && len(p.parts) == 1 {
			return nil, err
		} else if err != nil { // one service's trouble must not hide what the others show
			drawn = []object{{"kind": "text", "title": part.Title, "body": err.Error(), "failed": true}}
		}
		sections = append(sections, drawn...)
	}
	return object{"sections": sections}, nil
}
