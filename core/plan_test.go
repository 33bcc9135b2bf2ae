package core_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

func ruled(name string, rules core.Rules) core.InputFilter {
	f := inputFilter(name, func(_ *core.Tx, e *core.Event) (*core.Event, error) { return e, nil })
	f.Rules = rules
	return f
}

func TestEveryCheckOfAPlan(t *testing.T) {
	plain := ruled("plain", core.Rules{})
	var endless core.Pack
	endless = core.Pack{Name: "endless", Expand: func(*core.Args) ([]core.Use, error) { return []core.Use{{Component: endless}}, nil }}
	broken := core.Service{Name: "broken", New: func(*core.Setup) (any, error) { return nil, errors.New("no such file") }}
	cases := []struct {
		plan  core.Plan
		code  core.Code
		words string
	}{
		{core.Select(all), core.CodeMissingNeed, "no dispatcher"},
		{basics(ruled("a", core.Rules{Needs: []string{"service:scan"}})), core.CodeMissingNeed, `"a" needs "service:scan"`},
		{basics(ruled("a", core.Rules{Needs: []string{"b"}}), ruled("b", core.Rules{Needs: []string{"a"}})), core.CodeCycle, "a → b → a"},
		{basics(endless), core.CodeCycle, "contains itself"},
		{basics(each("IS", nil)), core.CodeConflict, "<IS> has two owners"},
		{basics(scanner), core.CodeConflict, "selected twice"},
		{basics(plain, ruled("a", core.Rules{Conflicts: []string{"plain"}})), core.CodeConflict, `conflicts with the input-filter "plain"`},
		{basics(ruled("a", core.Rules{After: []string{"plain"}}), plain), core.CodeFilterOrder, `must come after "plain"`},
		{basics(plain, ruled("a", core.Rules{Before: []string{"plain"}})), core.CodeFilterOrder, `must come before "plain"`},
		{basics(dispatcher("loose", new(scan)), ruled("a", core.Rules{Requires: core.TotalOrder})), core.CodeUnmetNeed, `total order, which the dispatcher "loose"`},
		{basics(ruled("b", core.Rules{Breaks: core.IntactContent}), ruled("a", core.Rules{Requires: core.IntactContent})), core.CodeUnmetNeed, "intact content"},
		{basics(ruled("a", core.Rules{Indexed: []string{"GT"}})), core.CodeUnmetNeed, "offers GT"},
		{basics().Configure(plain, "x", "1"), core.CodeUnknownParameter, `takes no parameters, but has "x"`},
		{basics(broken, ruled("a", core.Rules{Needs: []string{"broken"}})), core.CodeRejected, "no such file"},
	}
	for _, c := range cases {
		err := c.plan.Check()
		refused(t, err, c.code, c.words)
		equal(t, len(core.Problems(err)), 1)
	}

	several := core.Select(broken, ruled("a", core.Rules{Needs: []string{"x"}, Indexed: []string{"GT"}})).Configure(plain, "x", "1")
	equal(t, len(core.Problems(several.Check())), 5)
}

func TestAPacksMemberYieldsToThePlansOwnChoice(t *testing.T) {
	var d diary
	base := tracked("base", &d, core.Rules{})
	pack := core.Pack{Name: "kit", Members: []core.Component{scanner, all, pushing, base, mark}}
	for _, plan := range []core.Plan{
		core.Select(pack, pack, mark).Configure(base, "v", "2"),
		core.Plan{}.Configure(base, "v", "2").With(mark, pack),
	} {
		r := start(t, plan)
		equal(t, d.take(), "start base2")
		s := r.subscribe(`<all/>`)
		r.publish("A")
		expect(t, s, "A'")
	}
}

func TestTheRegistryIsAValue(t *testing.T) {
	small, err := core.NewRegistry(core.Pack{Name: "kit", Members: []core.Component{all}}, all)
	must(t, err)
	large, err := small.With(then)
	must(t, err)
	equal(t, fmt.Sprint(small.Names(core.KindOperator, core.KindPredicate), large.Names(core.KindOperator)), "[all is above] [all then]")
	_, err = large.With(each("Then", nil))
	refused(t, err, core.CodeConflict, "Then")
}

func TestErrorsInASubscription(t *testing.T) {
	inner := each("inner", nil)
	inner.Inside = []string{"then"}
	lone := is
	lone.Tag, lone.Standalone = "lone", false
	var bomb core.Operator
	bomb = core.Operator{Tag: "bomb", Rewrite: func(*core.Args) (*core.Element, error) {
		return core.NewElement("then").Add(core.NewElement(bomb.Tag), core.NewElement(bomb.Tag)), nil
	}}
	plan := basics(inner, lone, bomb)
	plan.Known, _ = core.NewRegistry(each("window", nil))
	r := start(t, plan)
	for xml, want := range map[string]string{
		"<all>\n  <abvoe/></all>":                     `unknown-tag sub.xml:2:3: unknown tag <abvoe>; did you mean "above"?`,
		`<window/>`:                                   `unknown-tag sub.xml:1:1: the tag <window> belongs to the plug-in "window", which`,
		`<then withn="1"><all/><all/></then>`:         `unknown-parameter sub.xml:1:7: <then> has no parameter "withn"; did you mean "within"?`,
		`<then within="soon"><all/><all/></then>`:     `bad-value sub.xml:1:7: "within" of <then>: "soon" is not a duration`,
		`<then><all/></then>`:                         `bad-structure sub.xml:1:1: <then> holds exactly 2 children, but has 1`,
		`<above/>`:                                    `missing-parameter sub.xml:1:1: <above> needs the parameter "step"`,
		`<all>text</all>`:                             `bad-structure sub.xml:1:1: <all> holds no text`,
		`<is prefix="a">b</is>`:                       `bad-structure sub.xml:1:1: <is> has "prefix" more than once`,
		`<lone/>`:                                     `bad-structure sub.xml:1:1: <lone> is a predicate`,
		`<all><all/></all>`:                           `bad-structure sub.xml:1:6: <all> holds only predicates`,
		`<inner><all/></inner>`:                       `bad-structure sub.xml:1:1: <inner> may stand only inside <then>`,
		`<above step="a"/>`:                           `bad-value sub.xml:1:1: no earlier step`,
		`<then><above step="a"/><all as="a"/></then>`: `bad-value sub.xml:1:7: no earlier step`,
		`<then><all as="a"/><inner><above step="a"/></inner></then>`: `bad-structure sub.xml:1:27: the reference to the step "a" cannot reach out of <inner>`,
		`<subscription/>`: `bad-structure sub.xml:1:1: <subscription> holds at least 1 child`,
		`<subscription memory="1GiB"><all/></subscription>`:                 `too-large sub.xml:1:1: the subscription's memory is over the limit of 64MiB`,
		`<subscribe><all/><notification><psuh/></notification></subscribe>`: `unknown-tag sub.xml:1:32: unknown tag <psuh>; did you mean "push"?`,
		`<bomb/>`: `too-large`,
	} {
		err := r.CheckSubscription(source(t, xml))
		if got := fmt.Sprint(core.CodeOf(err), " ", err); !strings.HasPrefix(got, want) {
			t.Errorf("%s\n got %s\nwant %s", xml, got, want)
		}
	}
	equal(t, len(core.Problems(r.CheckSubscription(source(t, `<then x="1"><a/><all><b/><c/></all></then>`)))), 4)
}

func TestParametersInEveryForm(t *testing.T) {
	params := core.Params{
		core.Literal("value").Repeated(), core.Int("count").Positive(), core.Size("size").Default("1KiB"),
		core.Float("ratio"), core.Int("pin").Secret(), core.Part("count", core.String("as")).Repeated(), core.Part("sum"),
	}
	bind := func(xml string) (*core.Args, error) {
		return params.Bind(source(t, xml).Root.Children[0], core.Arity{})
	}
	args, err := bind(`<x COUNT=" 3 " type="int" value="1"><count as="a"/><value type="sienaDouble">2</value><sum/>
		<value xsi:type="s:yanceesString">3</value><ratio>0.5</ratio><count as="b"/></x>`)
	must(t, err)
	var types, parts []string
	for _, v := range args.Values("value") {
		types = append(types, v.Type().String())
	}
	for _, part := range args.Parts("sum", "count") {
		parts = append(parts, part.Element().Name)
	}
	equal(t, fmt.Sprint(types, parts, args.Int("count"), args.Int("size"), args.Has("size"), args.Float("ratio")),
		"[int float string] [count sum count] 3 1024 false 0.5")

	_, err = bind(`<x count="0" ratio="NaN" pin="hush" type="sting" value="1"/>`)
	refused(t, err, core.CodeBadValue, "above zero", "finite", `"pin"`, `did you mean "string"`)
	equal(t, slices.ContainsFunc(core.Problems(err), func(p *core.Error) bool { return strings.Contains(p.Message, "hush") }), false)
}

func TestAPacksParametersReachAMemberThatAnotherPackSelected(t *testing.T) {
	var d diary
	base := tracked("base", &d, core.Rules{})
	kit := core.Pack{Name: "kit", Params: core.Params{core.String("v")}, Expand: func(a *core.Args) ([]core.Use, error) {
		if !a.Has("v") {
			return core.Select(base).Uses, nil
		}
		return core.Plan{}.Configure(base, "v", a.String("v")).Uses, nil
	}}
	outer := core.Pack{Name: "outer", Members: []core.Component{kit}}
	for _, plan := range []core.Plan{basics(outer).Configure(kit, "v", "2"), basics().Configure(kit, "v", "2").With(outer)} {
		start(t, plan)
		equal(t, d.take(), "start base2")
	}
}
