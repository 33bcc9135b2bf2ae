package window

import (
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/espalier-pubsub/espalier/core"
)

// function is an aggregate of the numbers that an attribute had, of which there is at least one.
type function struct {
	tag, gives string
	of         func(*numbers) core.Value
}

var functions = []function{
	{"sum", "sum", (*numbers).sum},
	{"avg", "mean", (*numbers).mean},
	{"min", "least", func(n *numbers) core.Value { return n.least }},
	{"max", "greatest", func(n *numbers) core.Value { return n.greatest }},
}

func aggregateParams() core.Params {
	as := core.String("as").Required().Doc("The attribute of the derived event that holds it.")
	name := core.String("name").Required().Doc("The attribute to read; values that are not numbers are skipped.")
	params := core.Params{core.Part("count", as).Repeated().Doc("The number of matches in the window.")}
	for _, f := range functions {
		params = append(params, core.Part(f.tag, name, as).Repeated().Doc("The "+f.gives+" of an attribute's numbers; absent if it had none."))
	}
	return params
}

// result is the form of a window's derived event, and so of the totals that are needed to make it.
type result struct {
	by         []string
	measured   []string // the attributes that aggregates read, each once
	aggregates []aggregate
	having     []core.Condition
}

type aggregate struct {
	as       string
	of       func(*numbers) core.Value // nil for count
	measured int
}

// envelopeCopies are the by attributes that go into the result's envelope, where predicates look for them.
var envelopeCopies = map[string]func(e *core.Event) *string{
	"@topic":       func(e *core.Event) *string { return &e.Topic },
	"@publisher":   func(e *core.Event) *string { return &e.Publisher },
	"@contentType": func(e *core.Event) *string { return &e.ContentType },
}

// inEveryEvent reports whether a derived event has a value of its own under the name, as it has for @id.
func inEveryEvent(name string) bool { return (&core.Event{ID: "id", Time: time.Unix(0, 0)}).Has(name) }

const mostAggregates = 1000

func readResult(a *core.Args, by []string) (result, error) {
	r, names := result{by: by}, slices.Clone(by)
	var problems []error
	if i := slices.IndexFunc(by, inEveryEvent); i >= 0 {
		problems = append(problems, a.Errorf("by", "%s cannot be copied into a window's result, which has its own", core.Quote(by[i])))
	}
	tags := []string{"count"}
	for _, f := range functions {
		tags = append(tags, f.tag)
	}
	for i, part := range a.Parts(tags...) {
		if i == mostAggregates {
			return r, part.Element().Position.Errorf(core.CodeTooLarge, "<window> may have %d aggregates, and this is one more", mostAggregates)
		}
		as := part.String("as")
		if slices.Contains(names, as) {
			problems = append(problems, part.Errorf("as", "the window's result already has an attribute %s", core.Quote(as)))
		} else if core.MayNameEnvelope(as) {
			problems = append(problems, part.Errorf("as", "an aggregate cannot be named %s: such names belong to the envelope", core.Quote(as)))
		}
		names = append(names, as)
		r.addAggregate(part)
	}
	if having := a.Part("having"); having != nil {
		r.having, problems = having.Conditions(), append(problems, checkHaving(having, names))
	}
	return r, errors.Join(problems...)
}

func (r *result) addAggregate(part *core.Args) {
	a := aggregate{as: part.String("as")}
	if i := slices.IndexFunc(functions, func(f function) bool { return part.Element().Is(f.tag) }); i >= 0 {
		name := part.String("name")
		if !slices.Contains(r.measured, name) {
			r.measured = append(r.measured, name)
		}
		a.of, a.measured = functions[i].of, slices.Index(r.measured, name)
	}
	r.aggregates = append(r.aggregates, a)
}

// checkHaving refuses a predicate that needs an attribute which no result has, and so would silence the window.
func checkHaving(having *core.Args, names []string) error {
	for i, condition := range having.Conditions() {
		for _, needed := range condition.Constraints {
			if needed.Op != core.OpWritten && !slices.Contains(names, needed.Name) && !core.MayNameEnvelope(needed.Name) {
				return having.Rest()[i].Position.Errorf(core.CodeBadValue, "<having> tests the window's result, which has no attribute %s%s",
					core.Quote(needed.Name), core.Suggest(needed.Name, names))
			}
		}
	}
	return nil
}

// start returns empty totals for the key that e has.
func (r *result) start(e *core.Event) totals {
	t := totals{key: make([]core.Value, len(r.by)), numbers: make([]numbers, len(r.measured))}
	for i, name := range r.by {
		v := e.Get(name)
		if place := envelopeCopies[name]; place != nil && *place(e) != "" {
			v = core.StringValue(*place(e)) // a topic comes out as it went in
		}
		t.key[i] = v.Clone()
		t.keySize += int(unsafe.Sizeof(v)) + len(v.String())
	}
	return t
}

func (r *result) add(b *core.Build, t *totals, e *core.Event) {
	t.matches++
	for i, name := range r.measured {
		n, values := &t.numbers[i], 0
		e.Any(name, func(v core.Value) bool {
			n.add(v)
			values++
			return false
		})
		b.Spend(len(e.Fields) + numberCost*values)
	}
}

// event returns the result, as an event that derive makes from its attributes.
func (r *result) event(t totals, derive func(...core.Field) *core.Event) *core.Event {
	fields := make([]core.Field, 0, len(r.by)+len(r.aggregates))
	for i, name := range r.by {
		if envelopeCopies[name] == nil {
			fields = append(fields, core.Field{Name: name, Value: t.key[i]})
		}
	}
	for _, a := range r.aggregates {
		if a.of == nil {
			fields = append(fields, core.Field{Name: a.as, Value: core.IntValue(t.matches)})
		} else if n := &t.numbers[a.measured]; n.count > 0 {
			fields = append(fields, core.Field{Name: a.as, Value: a.of(n)})
		}
	}
	e := derive(fields...)
	for i, name := range r.by {
		if place := envelopeCopies[name]; place != nil {
			*place(e) = t.key[i].String()
		}
	}
	return e
}

// preview returns the result for a trace, which must not use up an id.
func (r *result) preview(t totals) *core.Event {
	return r.event(t, func(fields ...core.Field) *core.Event { return &core.Event{Fields: fields} })
}
