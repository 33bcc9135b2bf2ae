package wasm

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
)

// plugin is a module as one configuration uses it.
type plugin struct {
	module *module
	title  string // how messages name the module
	limits limits
	rules  core.Rules

	mu        sync.Mutex
	instances map[*core.Subscription]*instance
}

// component is one of a plugin's predicates, operators and filters.
type component struct {
	*plugin
	*declaration
	patience *patience
}

func (p *plugin) uses(a *core.Args) (uses []core.Use, err error) {
	var filters []component
	var names []string
	for i := range p.module.declarations {
		c := component{p, &p.module.declarations[i], &patience{full: p.limits.timeout}}
		if c.Kind.OwnsTag() {
			uses = append(uses, core.Use{Component: c.declare()})
		} else {
			filters, names = append(filters, c), append(names, c.Name)
			if a.Bool("spare") {
				uses = append(uses, core.Use{Component: c.declare(), Spare: true})
			}
		}
	}
	for _, e := range a.Rest() {
		name, _ := e.Attr("use")
		switch i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) }); {
		case !e.Is("filter"):
			err = errors.Join(err, e.Position.Errorf(core.CodeUnknownTag, `the pack "wasm" holds only <filter use="…">, not <%s>`, e.Name))
		case i < 0:
			err = errors.Join(err, e.Position.Errorf(core.CodeUnknownComponent, "%s has no filter %s%s", p.title, core.Quote(name), core.Suggest(name, names)))
		default:
			uses = append(uses, core.Use{Component: filters[i].declare(), Args: e.Without("use")})
		}
	}
	if len(uses) == 0 && err == nil {
		err = a.Errorf("", `%s has only filters, and none is named: put <filter use=%q/> inside this tag`, p.title, names[0])
	}
	return uses, err
}

func (c component) declare() core.Component {
	switch c.Kind {
	case core.KindPredicate:
		return core.Predicate{Tag: c.Name, Doc: c.Doc, Example: c.Example, Params: c.Params, Standalone: c.standalone, Rules: c.rules, New: c.newPredicate}
	case core.KindOperator:
		return core.Operator{Tag: c.Name, Doc: c.Doc, Example: c.Example, Params: c.Params, Children: c.Children, Rules: c.rules, New: c.newOperator}
	}
	rules := c.rules
	rules.Breaks = core.IntactContent // nothing keeps a module's filter from changing events
	if c.Kind == core.KindInputFilter {
		return core.InputFilter{Name: c.Name, Doc: c.Doc, Example: c.Example, Params: c.Params, Rules: rules, New: c.newInputFilter}
	}
	return core.OutputFilter{Name: c.Name, Doc: c.Doc, Example: c.Example, Params: c.Params, Rules: rules, New: c.newOutputFilter}
}

// run calls the module on the broker's own time, for one step. An event that is being admitted has none yet.
func (c component) run(in *instance, step uint64, f export, s scope, args ...uint32) (uint32, error) {
	result, err := in.call(f, s, c.patience.allowed(step), args...)
	if err != nil && in.overran && step != 0 {
		c.patience.noteOverrun()
	}
	return result, err
}
