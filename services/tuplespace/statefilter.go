package tuplespace

import (
	"container/list"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// StateFilter is the operator <stateFilter>.
var StateFilter = core.Operator{
	Tag:     "stateFilter",
	Doc:     "Matches whenever a value in the tuple space changes to one that satisfies it, with an event of attribute, value and previous.",
	Example: `<stateFilter attribute="openFiles" intOp="GT" value="10"/>`,
	Params: core.Params{
		attributeParam,
		core.Literal("value").Doc("What the new value must equal, unless intOp or stringOp says otherwise. Without it, any change matches."),
		core.Choice("intOp", "EQ", "NEQ", "LT", "LE", "GT", "GE").Doc("Compares the new value with a number."),
		core.Choice("stringOp", "EQS", "BEGINS", "ENDS", "SUBSTR").Doc("Tests that the new value is text which equals, begins with, ends with or contains the value."),
	},
	Rules: needsService,
	New: func(b *core.Build) (core.Node, error) {
		sp, err := findSpace(b)
		if err != nil {
			return nil, err
		}
		satisfied, err := readTest(b.Args)
		if err == nil {
			sp.watch(b.String("attribute"), &watcher{b, satisfied})
		}
		return nil, err
	},
}

var attributeParam = core.String("attribute").Required().Doc("The name of the tuple.")

var (
	// orders has the lowest and the highest result of [core.Value.Compare] that satisfy each operation.
	orders    = map[string][2]int{"EQ": {0, 0}, "LT": {-1, -1}, "LE": {-1, 0}, "GT": {1, 1}, "GE": {0, 1}}
	textTests = map[string]func(text, part string) bool{
		"EQS":    func(text, other string) bool { return text == other },
		"BEGINS": strings.HasPrefix, "ENDS": strings.HasSuffix, "SUBSTR": strings.Contains,
	}
)

func readTest(a *core.Args) (func(core.Value) bool, error) {
	operand := a.Value("value")
	switch {
	case a.Has("intOp") && a.Has("stringOp"):
		return nil, a.Errorf("stringOp", "<stateFilter> takes intOp or stringOp, not both")
	case !a.Has("value") && (a.Has("intOp") || a.Has("stringOp")):
		return nil, core.Errorf(core.CodeMissingParameter, `<stateFilter> needs the parameter "value" to compare with`)
	case !a.Has("value"):
		return core.Value.Present, nil
	case a.Has("intOp"):
		return numberTest(a, operand)
	case a.Has("stringOp"):
		holds, part := textTests[a.String("stringOp")], operand.String()
		return func(v core.Value) bool {
			text, isText := v.Text()
			return isText && holds(text, part)
		}, nil
	}
	return operand.Equal, nil
}

func numberTest(a *core.Args, written core.Value) (func(core.Value) bool, error) {
	operand, isNumber := core.ParseNumber(written.String())
	if !isNumber {
		return nil, a.Errorf("value", "intOp compares numbers, and %s is not one: for text, use stringOp", core.Quote(written.String()))
	}
	wanted, isOrder := orders[a.String("intOp")]
	if !isOrder {
		return func(v core.Value) bool { return !v.Equal(operand) }, nil
	}
	return func(v core.Value) bool {
		order, ok := v.Compare(operand)
		return ok && order >= wanted[0] && order <= wanted[1]
	}, nil
}

type watcher struct {
	*core.Build
	satisfied func(core.Value) bool
}

func (sp *space) watch(attribute string, w *watcher) {
	var place *list.Element
	w.OnStart(func() {
		if sp.watchers[attribute] == nil {
			sp.watchers[attribute] = list.New()
		}
		place = sp.watchers[attribute].PushBack(w)
	})
	w.OnStop(func() {
		if watchers := sp.watchers[attribute]; watchers != nil && place != nil {
			if watchers.Remove(place); watchers.Len() == 0 {
				delete(sp.watchers, attribute)
			}
		}
	})
}

// announce makes one event for each subscription, so that <or> and <and> see a change once.
func announce(watchers *list.List, t tuple) {
	var satisfied []*watcher // gathered first, since emitting may end a subscription and so change the list
	for place := watchers.Front(); place != nil; place = place.Next() {
		if w := place.Value.(*watcher); w.satisfied(t.value) {
			satisfied = append(satisfied, w)
		}
	}
	fields, events := t.fields(), map[*core.Subscription]*core.Event{}
	for _, w := range satisfied {
		e := events[w.Subscription()]
		if e == nil {
			e = w.Derive(fields...)
			e.Topic, events[w.Subscription()] = topic, e
		}
		if w.MayRead(e) {
			w.Emit(core.MatchOf(e))
		}
	}
}
