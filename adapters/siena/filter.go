package siena

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/adapters/flat"
	"github.com/espalier-pubsub/espalier/core"
)

// filter passes the notifications that meet all of its constraints.
type filter []constraint

type constraint struct {
	name, op string
	value    core.Value
}

func (f filter) String() string {
	text := []byte("filter{")
	for _, c := range f {
		if text = append(text, " "+c.name+" "+c.op...); c.op != "any" {
			text = appendValue(text, c.value)
		}
	}
	return string(text) + "}"
}

// mostAlternatives bounds how many filters stand for one leaf. Siena has no "or" within a filter.
const mostAlternatives = 16

func filtersFor(constraints []core.Constraint) string {
	clauses := dialect.Narrow(constraints)
	filters := []filter{{}}
	for _, clause := range clauses {
		choices := []filter{{{name: clause.Name, op: "any"}}}
		if count := len(clause.Tests); count > 0 && count*len(filters) <= mostAlternatives {
			choices = nil
			for _, test := range clause.Tests {
				choices = append(choices, filterOf(clause.Name, test))
			}
		}
		var product []filter
		for _, f := range filters {
			for _, choice := range choices {
				product = append(product, slices.Concat(f, choice))
			}
		}
		filters = product
	}
	if len(clauses) > 0 {
		filters = append(filters, filter{{name: flat.Loose, op: "any"}})
	}
	texts := make([]string, len(filters))
	for i, f := range filters {
		texts[i] = f.String()
	}
	return strings.Join(texts, " ")
}

var textOperators = map[string]string{"EQ": "=", "PF": ">*", "SF": "*<", "SS": "*"}

func filterOf(name string, test flat.Test) (f filter) {
	switch {
	case test.Op != "":
		return filter{{name, textOperators[test.Op], test.Value}}
	case test.Least.Identical(test.Most):
		return filter{{name, "=", test.Least}}
	}
	if test.Least.Present() {
		f = append(f, constraint{name, ">=", test.Least})
	}
	if test.Most.Present() {
		f = append(f, constraint{name, "<=", test.Most})
	}
	return f
}

// mayCover reports false only if Siena is sure not to take f as passing all that g passes.
func (f filter) mayCover(g filter) bool {
	for _, wide := range f {
		if !slices.ContainsFunc(g, wide.mayCover) {
			return false
		}
	}
	return true
}

func (c constraint) mayCover(narrow constraint) bool {
	differs := c.op == "=" && (narrow.op != "=" || c.value.Type() == narrow.value.Type() && c.value.Type() != core.TypeFloat && !c.value.Equal(narrow.value))
	return c.name == narrow.name && !differs
}

// interest is what the server has been asked for. Siena keeps only a subscriber's widest filters, and withdraws with
// a filter all that it covers. So a filter that is no longer wanted stays for as long as it may cover one that is.
type interest struct {
	wanted map[string]*wantedFilter
	spare  map[string]filter
}

type wantedFilter struct {
	filter
	uses int
}

// mostSpare bounds the spare filters. Past it, the one that passes everything takes their place.
const mostSpare = 1000

// add returns the filters to subscribe to.
func (in *interest) add(filters []filter) (subscribe []filter) {
	for _, f := range filters {
		key := f.String()
		if in.wanted[key] == nil {
			in.wanted[key] = &wantedFilter{filter: f}
			delete(in.spare, key)
			subscribe = append(subscribe, f)
		}
		in.wanted[key].uses++
	}
	return subscribe
}

// remove returns the filters to subscribe to, and those to withdraw.
func (in *interest) remove(filters []filter) (subscribe, withdraw []filter) {
	for _, f := range filters {
		key := f.String()
		if w := in.wanted[key]; w != nil {
			if w.uses--; w.uses == 0 {
				delete(in.wanted, key)
				in.spare[key] = f
			}
		}
	}
	for key, f := range in.spare {
		if !in.leansOn(f) {
			delete(in.spare, key)
			withdraw = append(withdraw, f)
		}
	}
	if everything := (filter{}); len(in.spare) > mostSpare {
		in.spare, subscribe = map[string]filter{everything.String(): everything}, []filter{everything}
	}
	return subscribe, withdraw
}

func (in *interest) leansOn(f filter) bool {
	for _, w := range in.wanted {
		if f.mayCover(w.filter) {
			return true
		}
	}
	return false
}
