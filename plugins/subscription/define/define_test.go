package define_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/subscription/define"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
)

var basics = core.Pack{Name: "basics", Members: []core.Component{content.Dispatcher, filter.Filter, push.Push, correlation.Or, correlation.Then}}

func known() core.Registry {
	registry, err := core.NewRegistry(basics, define.Define, correlation.And)
	if err != nil {
		panic(err)
	}
	return registry
}

// configuration puts the definitions on line 2 and after.
func configuration(definitions string) []byte {
	return []byte("<architecture><pack use=\"basics\"/>\n" + definitions + "</architecture>")
}

func subscribe(definitions, subscription string, notify func(core.Notification)) (*core.Replay, error) {
	plan, err := config.Parse("config.xml", configuration(definitions), known())
	if err != nil {
		return nil, err
	}
	replay, err := core.NewReplay(plan)
	if err != nil {
		return nil, err
	}
	source, err := parser.Subscription("sub.xml", []byte(subscription), core.DefaultLimits())
	if err != nil {
		return nil, err
	}
	_, err = replay.Subscribe(source, notify)
	return replay, err
}

// selected names each event by its place among the values, which it has as the attribute v.
func selected(t *testing.T, definitions, subscription string, values ...string) string {
	t.Helper()
	var matches []string
	replay, err := subscribe(definitions, subscription, func(n core.Notification) {
		matches = append(matches, strings.Join(core.Match{Events: n.Events}.IDs(), "+"))
	})
	if err != nil {
		t.Fatal(err)
	}
	for i, value := range values {
		if _, err := replay.Publish(event(i, value)); err != nil {
			t.Fatal(err)
		}
	}
	return strings.Join(matches, " ")
}

func event(id int, value string) *core.Event {
	return &core.Event{ID: fmt.Sprint(id), Fields: []core.Field{{Name: "v", Value: core.UntypedValue(value)}}}
}

const is = `<define tag="is" params="value"><filter><EQ name="v" value="$value"/></filter></define>`

func TestDefinedOperators(t *testing.T) {
	for name, c := range map[string]struct{ definitions, subscription, values, want string }{
		"the example's default":  {define.Define.Example, `<above name="v"/>`, "100 101", "1"},
		"a default overridden":   {define.Define.Example, `<above name="v" limit="5"/>`, "5 6", "1"},
		"any letter case":        {is, `<IS Value="a"/>`, "a b", "0"},
		"a parameter as a child": {is, `<is><value>b</value></is>`, "a b", "1"},
		"braces, text and dollars": {
			`<define tag="price" params="n"><filter><EQ name="v"><value>$$${N}0</value></EQ></filter></define>`,
			`<price n="5"/>`, "$5 $50 50", "1",
		},
		"a dollar that ends an expression": {
			`<define tag="ends" params="s"><filter><RE name="v" value="$s$"/></filter></define>`, `<ends s="b"/>`, "ab ba", "0",
		},
		"one that uses a later one": {
			`<define tag="twice" params="x"><then><is value="$x"/><is value="$x"/></then></define>` + is, `<twice x="a"/>`, "a b a", "0+2",
		},
		"as a named step, and referring to one": {
			is + `<define tag="over" params="step"><filter><GT name="v" ref="$step.v"/></filter></define>`,
			`<then><is value="5" as="first"/><over step="first"/></then>`, "5 4 6", "0+2",
		},
		"its own steps, used twice": {
			`<define tag="rise"><then mode="single"><filter as="a"/><filter><GT name="v" ref="a.v"/></filter></then></define>`,
			`<then><rise/><rise/></then>`, "8 9 1 2", "0+1+2+3",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := selected(t, c.definitions, c.subscription, strings.Fields(c.values)...); got != c.want {
				t.Errorf("selected %q, want %q", got, c.want)
			}
		})
	}
}

func TestValuesStayText(t *testing.T) {
	const nested = is + `<define tag="outer" params="value other=x"><is value="$value"/></define>`
	pieces := rapid.SampledFrom([]string{"$", "$$", "$value", "${other}", "{", "}", "<filter/>", `"`, "&", "é", "a"})
	for seed := range 100 {
		value := strings.Join(rapid.SliceOfN(pieces, 1, 6).Example(seed), "")
		use := parser.AppendElement(nil, core.NewElement("outer", "value", value))
		if got := selected(t, nested, string(use), value+"x", value, "x"); got != "1" {
			t.Fatalf("%s selected %q", use, got)
		}
	}
}

// doubling defines d0 to dN, each twice the one before.
func doubling(n int, body string) string {
	definitions := `<define tag="d0" params="x"><filter><EQ name="v" value="$x"/></filter></define>`
	for i := 1; i <= n; i++ {
		definitions += fmt.Sprintf(`<define tag="d%d" params="x">%s</define>`, i, strings.ReplaceAll(body, "PREVIOUS", fmt.Sprint("d", i-1)))
	}
	return definitions
}

func numbered(format string, n int) string {
	var all strings.Builder
	for i := range n {
		fmt.Fprintf(&all, format, i)
	}
	return all.String()
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct{ definitions, subscription, place, words string }{
		"a bad tag":           {`<define tag="1st"><filter/></define>`, "", "config.xml:2:9", `"1st" cannot be a tag`},
		"a reserved tag":      {`<define tag="Event"><filter/></define>`, "", "config.xml:2:9", "cannot be defined"},
		"a built-in tag":      {`<define tag="or"><filter/></define>`, "", "config.xml:2:1", "two owners"},
		"a tag twice":         {is + "\n" + `<define tag="is"><filter/></define>`, "", "config.xml:3:1", "two owners"},
		"no body":             {`<define tag="a"/>`, "", "config.xml:2:1", "define"},
		"commas":              {`<define tag="a" params="x,y"><filter/></define>`, "", "config.xml:2:17", "put spaces between names"},
		"a parameter twice":   {`<define tag="a" params="x X"><filter/></define>`, "", "config.xml:2:17", "named twice"},
		"as":                  {`<define tag="a" params="as"><filter/></define>`, "", "config.xml:2:17", "names a step"},
		"too many parameters": {`<define tag="a" params="` + numbered("p%d ", 101) + `"><filter/></define>`, "", "config.xml:2:17", "at most 100 parameters"},
		"a misspelt reference": {
			"<define tag=\"a\" params=\"limit\">\n<filter><GT name=\"v\" value=\"$limt\"/></filter></define>", "", "config.xml:3:22", `"limit"`,
		},
		"an open brace":         {`<define tag="a" params="x"><filter><GT name="v" value="${x"/></filter></define>`, "", "config.xml:2:", `"${x" is not a parameter`},
		"a misspelt tag":        {"<define tag=\"a\">\n<filtr/></define>", "", "config.xml:3:1", "filter"},
		"an unselected tag":     {"<define tag=\"a\">\n<and><filter/><filter/></and></define>", "", "config.xml:3:1", "does not select"},
		"a misspelt parameter":  {"<define tag=\"a\">\n<then witin=\"1s\"><filter/><filter/></then></define>", "", "config.xml:3:7", "within"},
		"a bad constant":        {"<define tag=\"a\">\n<then within=\"soon\"><filter/><filter/></then></define>", "", "config.xml:3:7", "soon"},
		"a bare predicate":      {`<define tag="a"><GT name="v" value="1"/></define>`, "", "config.xml:2:17", "put it inside <filter>"},
		"an operator in a leaf": {is + "\n" + `<define tag="a"><filter><is value="1"/></filter></define>`, "", "config.xml:3:25", "only a predicate"},
		"a cycle": {
			`<define tag="a"><b/></define><define tag="b"><or><filter/><a/></or></define>`, "", "config.xml:2:17", "a → b → a",
		},
		"itself":             {`<define tag="a"><or><a/><A/></or></define>`, "", "config.xml:2:21", "itself: a → a"},
		"a long cycle":       {strings.Replace(doubling(50, `<PREVIOUS x="$x"/>`), `<filter><EQ name="v" value="$x"/></filter>`, `<d50 x="$x"/>`, 1), "", "config.xml:2:", "d44 → … → d1 → d0"},
		"a missing argument": {is, "\n<is/>", "sub.xml:2:1", "value"},
		"a bad argument": {
			`<define tag="a" params="d"><then within="$d"><filter/><filter/></then></define>`, "\n<a d=\"soon\"/>", "sub.xml:2:1", "soon",
		},
		"tags that double":   {doubling(25, `<or><PREVIOUS x="$x"/><PREVIOUS x="$x"/></or>`), `<d25 x="a"/>`, "sub.xml:1:1", "<limits subscription>"},
		"values that double": {doubling(40, `<PREVIOUS x="$x$x"/>`), `<d40 x="a"/>`, "sub.xml:1:1", "<limits subscription>"},
		"one huge step": {
			doubling(1, `<PREVIOUS x="`+strings.Repeat("$x", 10_000)+`"/>`), `<d1 x="` + strings.Repeat("a", 500_000) + `"/>`, "sub.xml:1:1", "more than 16",
		},
		"a long chain": {doubling(100, `<PREVIOUS x="$x"/>`), `<d100 x="a"/>`, "sub.xml:1:1", "<limits depth>"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := subscribe(c.definitions, c.subscription, nil)
			if err == nil {
				t.Fatal("it was accepted")
			}
			if first := core.Problems(err)[0]; !strings.HasPrefix(first.String(), c.place) || !strings.Contains(first.Message, c.words) {
				t.Errorf("got %.400s\nwant %q at %s", err, c.words, c.place)
			}
		})
	}
}

func TestTenTimesTheChainTakesAboutTenTimesTheWorkToCheck(t *testing.T) {
	allocations := func(n int) float64 {
		chain := configuration(doubling(n, `<or><PREVIOUS x="$x"/><PREVIOUS x="$x"/></or>`))
		return testing.AllocsPerRun(1, func() {
			if _, err := config.Parse("config.xml", chain, known()); err != nil {
				t.Fatal(err)
			}
		})
	}
	if few, many := allocations(50), allocations(500); many > 12*few {
		t.Errorf("%v allocations, and then %v", few, many)
	}
}

func TestAWhollyWrongDefinitionGetsAShortAnswer(t *testing.T) {
	for _, tag := range []string{`<x%d/>`, `<filter as="$x%d"/>`} {
		_, err := subscribe(`<define tag="a"><or>`+numbered(tag, 1000)+`</or></define>`, "", nil)
		if problems := len(core.Problems(err)); problems != 20 {
			t.Errorf("%s has %d problems", tag, problems)
		}
	}
}

func TestReplacedDefinitionServesOnlyNewSubscriptions(t *testing.T) {
	defining := func(value string) []byte {
		return configuration(`<define tag="wanted"><filter><EQ name="v" value="` + value + `"/></filter></define>`)
	}
	running, err := config.Start(t.Context(), "config.xml", defining("old"), known(), config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer running.Broker().Close(t.Context())
	session := running.Broker().Session(core.Client{})
	subscribe := func(name string) *core.Subscription {
		s, err := session.Subscribe(t.Context(), core.Source{Name: name, Root: core.NewElement("subscription").Add(core.NewElement("wanted"))})
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	before := subscribe("before")
	if err := running.Reconfigure(t.Context(), defining("new")); err != nil {
		t.Fatal(err)
	}
	after := subscribe("after")
	if _, err := session.Publish(t.Context(), event(0, "old"), event(1, "new")); err != nil {
		t.Fatal(err)
	}
	for s, want := range map[*core.Subscription]string{before: "0", after: "1"} {
		if got, _ := s.Take(make([]core.Notification, 0, 2)); len(got) != 1 || got[0].Events[0].ID != want {
			t.Errorf("%s got %v, want the event %s", s.ID(), got, want)
		}
	}
	if err := running.Reconfigure(t.Context(), configuration("")); core.CodeOf(err) != core.CodeInUse || !strings.Contains(err.Error(), "after, before") {
		t.Errorf("removing a definition in use: %v", err)
	}
}
