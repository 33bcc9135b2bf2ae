//go:build libxml2

package schema_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
)

// Few names, so that parameters, parts and tags often collide.
var (
	names   = []string{"a", "b", "leaf", "event"}
	scalars = []func(string) core.Param{
		core.String, core.Int, core.Float, core.Bool, core.Duration, core.Size, core.Literal,
		func(name string) core.Param { return core.Choice(name, "1", "x") },
	}
	texts = []string{"1", "1", "1", "0", "-1", " 1 ", "+1", "1.5", "1e3", "x", "true", "TRUE", "5s", "1h30m", "2 KiB", "NaN", ""}
)

// drawParams declares only what XSD 1.0 can say in full: no repeated parameter beside a part, and no text.
func drawParams(t *rapid.T, withParts bool) (params core.Params) {
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom(names), 0, 3, rapid.ID).Draw(t, "names") {
		p := rapid.SampledFrom(scalars).Draw(t, "type")(name)
		if withParts && rapid.Bool().Draw(t, "part") {
			p = core.Part(name, drawParams(t, false)...)
		} else if numeric := []core.ParamType{core.ParamInt, core.ParamFloat, core.ParamDuration, core.ParamSize}; slices.Contains(numeric, p.Spec().Type) && rapid.Bool().Draw(t, "positive") {
			p = p.Positive()
		}
		if rapid.IntRange(0, 3).Draw(t, "required") == 3 {
			p = p.Required()
		}
		params = append(params, p)
	}
	return params
}

func drawElement(t *rapid.T, name string, params core.Params) *core.Element {
	e := core.NewElement(name)
	for _, param := range params {
		p := param.Spec()
		for _, form := range rapid.SampledFrom([]string{"", "a", "a", "c", "c", "ac", "cc"}).Draw(t, "forms") {
			switch text := rapid.SampledFrom(texts).Draw(t, "text"); {
			case p.Type == core.ParamPart:
				e.Add(drawElement(t, p.Name, p.Params))
			case form == 'a':
				e.Attrs = append(e.Attrs, core.Attr{Name: p.Name, Value: text})
			default:
				e.Add(&core.Element{Name: p.Name, Text: strings.TrimSpace(text)})
			}
		}
	}
	return e
}

func TestTheSchemaAndTheBrokerAgreeOnOutsidersTags(t *testing.T) {
	verdicts := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		children := rapid.SampledFrom([]core.Arity{{}, {}, core.ExactlyOne, core.TwoOrMore, {Min: 0, Max: 2}}).Draw(t, "children")
		op := core.Operator{Tag: "op", Params: drawParams(t, children.Max == 0), Children: children,
			New: func(b *core.Build) (core.Node, error) { return core.Union(b), nil }}
		leaf := core.Operator{Tag: "leaf", New: func(*core.Build) (core.Node, error) { return nil, nil }}
		event, namesake := leaf, core.Protocol{Tag: "leaf"}
		event.Tag = "event"
		broker := brokerOf(t, core.Select(content.Dispatcher, push.Push, op, leaf, event, namesake))
		compiled := compile(t, broker.Components())
		for range 10 {
			e := drawElement(t, "op", op.Params)
			for _, child := range rapid.SliceOfN(rapid.SampledFrom([]string{"leaf", "event"}), 0, min(children.Max, 2)+1).Draw(t, "children") {
				e.Add(core.NewElement(child))
			}
			e.Children = rapid.Permutation(e.Children).Draw(t, "order")
			document := parser.AppendIndented(nil, e)
			source, refusal := parser.Subscription("", document, core.Limits{})
			if refusal == nil {
				refusal = broker.CheckSubscription(source)
			}
			problem := compiled.Validate(document, time.Minute)
			if verdicts[refusal == nil]++; (refusal == nil) != (problem == nil) {
				t.Fatalf("%s\n%+v\nthe broker says: %v\nthe schema says: %v", document, op.Params, refusal, problem)
			}
		}
	})
	t.Logf("%d valid, %d not", verdicts[true], verdicts[false])
	if min(verdicts[true], verdicts[false]) < 30 {
		t.Error("the documents are too one-sided to show agreement")
	}
}
