package window_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/operatortest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/subscription/window"
)

func given(subscription, events string) operatortest.Case {
	return operatortest.Case{Plan: operatortest.Plan(window.Window, correlation.Then), Subscription: subscription, Events: events}
}

const (
	count = `<filter/><count as="n"/>`
	sum   = `<filter/><sum name="v" as="sum"/>`
	all   = sum + `<avg name="v" as="avg"/><min name="v" as="min"/><max name="v" as="max"/>`
)

func TestWindowsSelect(t *testing.T) {
	for _, c := range []struct{ name, subscription, events, want string }{
		{"aligned, half open, and never empty", `<window size="5s">` + count + `</window>`, "A@3 A@4.999 A@5 A@21", "{n=2}|{n=1}|{n=1}"},
		{"sliding", `<window size="4s" slide="2s">` + sum + `</window>`, "A@1,v=1 A@2,v=10 A@5,v=100", "{sum=1}|{sum=11}|{sum=110}|{sum=100}"},
		{"a size that is no multiple of the slide", `<window size="3s" slide="2s">` + sum + `</window>`, "A@2,v=1 A@3,v=10 A@4,v=100", "{sum=1}|{sum=111}|{sum=100}"},
		{"with time between windows", `<window size="1s" slide="5s">` + sum + `</window>`, "A@5,v=1 A@6,v=10 A@10.5,v=100", "{sum=1}|{sum=100}"},
		{"counted by key", `<window count="2" by="k">` + sum + `</window>`, "A,k=x,v=1 A,k=y,v=2 A,v=4 A,k=x,v=8 A,k=x,v=16", "{k=x sum=9}"},
		{"over the last events of matches", `<window count="2"><then>[A][B]</then><sum name="v" as="sum"/></window>`, "A,v=1 A,v=2 B,v=10", "{sum=20}"},
		{"having can ask for an absent aggregate", `<window count="1">` + sum + `<count as="n"/><having><ABSENT name="sum"/></having></window>`, "A,v=1 A", "{n=1}"},
		{"a result stands at its window's end", `<window size="10s"><window size="5s">` + count + `</window><max name="n" as="peak"/></window>`,
			"A@1 A@6 A@7 A@11", "{peak=1}|{peak=2}"},
		{"a result is a step like any other",
			`<then by="k"><window size="5s" by="k" as="a">` + sum + `</window><filter><GT name="v" ref="a.sum"/></filter></then>`,
			"A1,k=x,v=3 A2,k=x,v=4 A3@5,k=y,v=9 A4,k=x,v=7 A5,k=x,v=8", "{k=x sum=7} A5"},
		{"the example", window.Window.Example, "P,symbol=X,price=100 P,symbol=Y,price=100 P,symbol=X,price=101", "{symbol=X trades=2 mean=100.5}"},
	} {
		t.Run(c.name, func(t *testing.T) { given(c.subscription, c.events).Expect(t, strings.Split(c.want, "|")...) })
	}
}

func TestWindowsAreAlignedBefore1970Too(t *testing.T) {
	got := operatortest.Show(given(`<window size="5s">`+count+`</window>`, "A@-6 A@-5 A@-0.001 A@0").Replay(t))
	if !slices.Equal(got, []string{"{n=1}", "{n=2}", "{n=1}"}) {
		t.Errorf("got %q", got)
	}
}

func TestAggregates(t *testing.T) {
	typed := func(typ string, values ...string) string {
		return `<attribute name="v" type="` + typ + `"><value>` + strings.Join(values, "</value><value>") + `</value></attribute>`
	}
	const most, least = "9223372036854775807", "-9223372036854775808"
	for _, c := range []struct{ name, attributes, want string }{
		{"ints stay ints", typed("int", "-7", "2"), "{sum=-5 avg=-2.5 min=-7 max=2}"},
		{"ints and floats mix", typed("int", "-3") + typed("float", "0.5"), "{sum=-2.5 avg=-1.25 min=-3 max=0.5}"},
		{"untyped text counts if it reads as a number", `<v>4</v><v>007</v><v>n/a</v><v>2.0</v>`, "{sum=6.0 avg=3.0 min=2.0 max=4}"},
		{"what is no number is skipped", typed("string", "4") + typed("bool", "true") + typed("float", "NaN"), "{}"},
		{"ints are exact", typed("int", "9007199254740993", "9007199254740992"), "{sum=18014398509481985 avg=9007199254740992.0 min=9007199254740992 max=9007199254740993}"},
		{"an overflow gives a float", typed("int", most, "1"), "{sum=9223372036854776000.0 avg=4611686018427388000.0 min=1 max=" + most + "}"},
		{"so does one below", typed("int", least, least), "{sum=-18446744073709552000.0 avg=-9223372036854776000.0 min=" + least + " max=" + least + "}"},
		{"one on the way does not", typed("int", most, most, least, least), "{sum=-2 avg=-0.5 min=" + least + " max=" + most + "}"},
		{"small floats survive large ones", typed("float", "1e100", "1", "-1e100", "1"), "{sum=2.0 avg=0.5 min=-1e+100 max=1e+100}"},
		{"infinity is a number", typed("float", "Infinity", "1"), "{sum=Infinity avg=Infinity min=1.0 max=Infinity}"},
	} {
		t.Run(c.name, func(t *testing.T) {
			given(`<window size="1s">`+all+`</window>`, `<event time="1000">`+c.attributes+`</event>`).Expect(t, c.want)
		})
	}
}

func TestSlidingSumsOfLargeIntsAgreeWithBigInts(t *testing.T) {
	const size, seconds = 4, 400
	random, values, script := rand.New(rand.NewPCG(1, 2)), make([]int64, seconds), ""
	for i := range values {
		values[i] = int64(random.Uint64()) >> random.IntN(2)
		script += fmt.Sprintf("A,v=%d ", values[i])
	}
	got := given(fmt.Sprintf(`<window size="%ds" slide="1s">%s</window>`, size, all), script).Replay(t)
	if len(got) != seconds+size-1 {
		t.Fatalf("got %d windows", len(got))
	}
	for i, n := range got {
		inside, exact, result := values[max(0, i+1-size):min(seconds, i+1)], new(big.Int), n.Events[0]
		for _, v := range inside {
			exact.Add(exact, big.NewInt(v))
		}
		rounded, _ := exact.Float64()
		sum, _ := result.Get("sum").Float()
		right := result.Get("sum").Identical(core.IntValue(exact.Int64()))
		if !exact.IsInt64() {
			right = result.Get("sum").Type() == core.TypeFloat && math.Abs(sum/rounded-1) < 1e-15
		}
		if !right || !result.Get("min").Identical(core.IntValue(slices.Min(inside))) || !result.Get("max").Identical(core.IntValue(slices.Max(inside))) {
			t.Fatalf("%v gives %v", inside, result.Fields)
		}
	}
}

func TestTheResultHasItsKeyAndTheTimeOfTheWindowsEnd(t *testing.T) {
	c := given(`<window size="5s" by="@topic @topic.2 order.no">`+count+`</window>`,
		`{"@time":1000,"@topic":"/s/a","order":{"no":7}} {"@time":2000,"@topic":"s/a","order":{"no":7.0}}`)
	for _, got := range [][]core.Notification{c.Replay(t), c.Restarting(t)} {
		e := got[0].Events[0].Derive()
		e.ID = "w"
		const want = `{"@id":"w","@topic":"/s/a","@time":"1970-01-01T00:00:05Z","@topic.2":"a","order.no":7,"n":2}`
		if text := string(parser.JSON.Append(nil, e)); len(got) != 1 || text != want {
			t.Errorf("got %s", text)
		}
	}
}

func TestAWindowHoldsNoEvents(t *testing.T) {
	script := strings.Repeat("A@1,v=1,k=x,padding="+strings.Repeat("x", 4096)+" ", 500)
	for _, extent := range []string{`size="1h" slide="30m"`, `count="500"`} {
		got := operatortest.Show(given(`<subscription memory="1KiB"><window by="k" `+extent+`>`+sum+`</window></subscription>`, script).Replay(t))
		if !slices.Equal(slices.Compact(got), []string{"{k=x sum=500}"}) {
			t.Errorf("%s gives %q", extent, got)
		}
	}
}

func TestWindowsStillCloseWhenTheBudgetDropsPanes(t *testing.T) {
	got := given(`<subscription memory="1KiB"><window size="10s" slide="1s">`+count+`</window></subscription>`, strings.Repeat("A ", 20)).Live(t)
	shown := operatortest.Show(got)
	results := slices.DeleteFunc(got, func(n core.Notification) bool { return n.Gap != 0 })
	if len(results) != 29 || len(results) == len(shown) {
		t.Errorf("got %q", shown)
	}
}

func TestOpenWindowsSayWhatTheyWaitFor(t *testing.T) {
	for _, c := range []struct{ subscription, events, want string }{
		{`<window count="3" by="@topic">` + count + `<sum name="v" as="sum"/></window>`, "A,@topic=/t", `@topic="t": has 1 match, giving n=1 sum=absent, waits for 2 more`},
		{`<window size="5s">` + sum + `</window>`, "A,v=2 A,v=4",
			"has 2 matches, giving sum=6, waits for the end of the window that began at 1970-01-01T00:00:00Z"},
		{`<window size="4s" slide="2s">` + count + `</window>`, "A@1 A@2",
			"has 2 matches, giving n=2, waits for the end of the window that began at 1970-01-01T00:00:00Z|" +
				"keeps the totals of 1 match for the windows that begin by 1970-01-01T00:00:00Z"},
		{`<window size="4s" slide="2s">[A]</window>`, "A@1 A@2 X@6", ""},
	} {
		if got := strings.Join(given(c.subscription, c.events).Waiting(t), "|"); got != c.want {
			t.Errorf("%s\ngot  %s\nwant %s", c.subscription, got, c.want)
		}
	}
}

func TestATraceShowsWhyHavingRejectedAResult(t *testing.T) {
	c := given(`<window count="2">`+sum+`<having><GT name="sum" value="1"/><LT name="sum" value="5"/></having></window>`, "A,v=2 A,v=4")
	root := c.LastTrace(t).Root
	if got := root.Conditions; len(root.Emitted) > 0 || len(got) != 2 || !got[0].Held || got[1].Held || fmt.Sprint(got[1].Saw) != "[6]" {
		t.Errorf("got %+v", root)
	}
}

func TestFaultsAreRefusedInPlace(t *testing.T) {
	for inside, message := range map[string]string{
		">" + count:                                                           `test.xml:1:1: <window> needs the parameter "size" or "count"`,
		"size='1s'\ncount='2'>" + count:                                       `test.xml:2:1: <window> takes "size" or "count", not both`,
		"count='2'\nslide='1'>" + count:                                       `test.xml:2:1: "slide" goes with "size"`,
		"size='1h'\nslide='1'>" + count:                                       `test.xml:2:1: "size" may be at most 100000 times "slide"`,
		"count='2'\nby='@id'>" + count:                                        `test.xml:2:1: "@id" cannot be copied`,
		"count='2' by='k'><filter/><count\nas='k'/>":                          `test.xml:2:1: the window's result already has an attribute "k"`,
		"count='2'>" + count + "<sum name='v'\nas='n'/>":                      `test.xml:2:1: the window's result already has an attribute "n"`,
		"count='2'><filter/><count\nas='@time'/>":                             `test.xml:2:1: an aggregate cannot be named "@time"`,
		"count='2'><filter/>\n<sum as='s'/>":                                  `test.xml:2:1: <sum> needs the parameter "name"`,
		"count='2'><count as='n'/>":                                           `<window> holds exactly 1 child, but has 0`,
		"count='2'>" + sum + "<having>\n<GT name='summ' value='1'/></having>": `test.xml:2:1: <having> tests the window's result, which has no attribute "summ"; did you mean "sum"`,
	} {
		given("<window "+inside+"</window>", "").ExpectRefusal(t, message)
	}
}
