package types

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

const anyType = "any"

var typeParams = core.Params{
	core.String("name").Required().Doc("The value of the by attribute in events of this type."),
	core.Choice("others", "allow", "reject").Default("allow").Doc("What becomes of an event with an attribute that is not declared."),
	core.Part("attribute",
		core.String("name").Required().Doc("Its name, with dots to reach into records."),
		core.Choice("type", "string", "int", "float", "bool", "bytes", anyType).Required().
			Doc("Its type. An int serves as a float, untyped text as whatever it reads as, and any takes lists and records too."),
		core.Bool("optional").Default("false").Doc("Whether it may be absent."),
		core.Bool("repeated").Default("false").Doc("Whether it may have several values."),
	).Repeated().Doc("An attribute of this type."),
}

// readsAs follows the rules by which predicates compare values, so what passes compares as its type.
var readsAs = map[string]func(core.Value) bool{
	"string": func(v core.Value) bool { _, ok := v.Text(); return ok },
	"int":    func(v core.Value) bool { _, ok := v.Int(); return ok },
	"float":  func(v core.Value) bool { _, ok := v.Float(); return ok },
	"bool":   func(v core.Value) bool { _, ok := v.Bool(); return ok },
	"bytes":  func(v core.Value) bool { return v.Type() == core.TypeBytes },
	anyType:  func(core.Value) bool { return true },
}

// eventType is a declared type, with room for checking one event at a time.
type eventType struct {
	name, by   string
	closed     bool
	attributes []*attribute
	named      map[string]*attribute
	longest    int // of the attributes' names
	faults     []string
}

type attribute struct {
	name, typeName     string
	fits               func(core.Value) bool
	optional, repeated bool

	values int        // in the event at hand
	misfit core.Value // the first of them that is not of the type
}

func newEventType(a *core.Args, by string) (*eventType, error) {
	t := &eventType{name: a.String("name"), by: by, closed: a.String("others") == "reject", named: map[string]*attribute{}}
	var problems []error
	for _, part := range a.Parts("attribute") {
		name, typeName := part.String("name"), part.String("type")
		if t.named[name] != nil {
			problems = append(problems, part.Errorf("name", "the type %s declares %s twice", core.Quote(t.name), core.Quote(name)))
		}
		t.named[name] = &attribute{
			name: name, typeName: typeName, fits: readsAs[typeName],
			optional: part.Bool("optional"), repeated: part.Bool("repeated") || typeName == anyType,
		}
		t.attributes, t.longest = append(t.attributes, t.named[name]), max(t.longest, len(name))
	}
	return t, errors.Join(problems...)
}

func (a *attribute) see(v core.Value) {
	if a.values++; !a.misfit.Present() && !a.fits(v) {
		a.misfit = v
	}
}

// mostFaults keeps the answer to a wholly wrong event short.
const mostFaults = 10

func (t *eventType) check(e *core.Event) error {
	t.faults = nil
	e.Walk(t.see)
	for _, a := range t.attributes {
		if core.MayNameEnvelope(a.name) {
			a.values = 0
			e.Any(a.name, func(v core.Value) bool { a.see(v); return false })
		}
		t.judge(a)
		a.values, a.misfit = 0, core.Value{}
	}
	if len(t.faults) == 0 {
		return nil
	}
	if len(t.faults) > mostFaults {
		t.faults[mostFaults] = "and more"
	}
	return core.Errorf(core.CodeRejected, "the event does not fit the type %s: %s", core.Quote(t.name), strings.Join(t.faults, "; "))
}

// see counts a value for its own attribute, and for those of type any that it is nested under.
func (t *eventType) see(name string, v core.Value) {
	declared := name == t.by
	if a := t.named[name]; a != nil {
		a.see(v)
		declared = true
	}
	for i := range min(len(name), t.longest+1) {
		if name[i] != '.' {
			continue
		}
		switch outer := t.named[name[:i]]; {
		case outer == nil:
		case outer.typeName == anyType:
			outer.values, declared = outer.values+1, true
		case t.named[name] == nil:
			t.fault("%s must be of type %s, but is a record", core.Quote(outer.name), outer.typeName)
			outer.values, declared = max(outer.values, 1), true
		}
	}
	if t.closed && !declared && len(t.faults) <= mostFaults {
		t.fault("%s is not declared%s", core.Quote(name), t.nearest(name))
	}
}

func (t *eventType) nearest(name string) string {
	if hint := strings.TrimPrefix(core.Suggest(name, slices.Collect(maps.Keys(t.named))), "; "); hint != "" {
		return " (" + hint + ")"
	}
	return ""
}

func (t *eventType) judge(a *attribute) {
	switch {
	case a.values == 0 && !a.optional:
		t.fault("%s is missing", core.Quote(a.name))
	case a.misfit.Present():
		t.fault("%s must be of type %s, but is the %s value %s", core.Quote(a.name), a.typeName, a.misfit.Type(), core.Quote(a.misfit.String()))
	case a.values > 1 && !a.repeated:
		t.fault("%s must have one value, but has %d", core.Quote(a.name), a.values)
	}
}

func (t *eventType) fault(format string, args ...any) {
	if len(t.faults) > mostFaults {
		return
	}
	if fault := fmt.Sprintf(format, args...); !slices.Contains(t.faults, fault) {
		t.faults = append(t.faults, fault)
	}
}
