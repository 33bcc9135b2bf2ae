package standard_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
)

// numbered repeats a text, with a count in place of each #.
func numbered(text string, n int) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(text, "#", strconv.Itoa(i)))
	}
	return all.String()
}

func allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// checking returns what checks a subscription under some limits.
func checking(t *testing.T, limits core.Limits) func(text string) error {
	plan, err := config.Parse(ct.File, []byte(standard.Configuration), builtIn(t))
	ct.Must(t, err)
	plan.Limits = limits
	broker := replayOf(t, plan).Broker()
	return func(text string) error {
		source, err := parser.Subscription("", []byte(text), limits)
		ct.Must(t, err)
		return broker.CheckSubscription(source)
	}
}

func TestTenTimesTheSubscriptionTakesAboutTenTimesTheMemory(t *testing.T) {
	check := checking(t, core.Limits{})
	for name, document := range map[string]func(n int) string{
		"children": func(n int) string { return "<or>" + numbered(`<filter><EQ name="a" value="#"/></filter>`, n) + "</or>" },
		"values": func(n int) string {
			return `<filter><IN name="a">` + numbered("<value>#</value>", n) + "</IN></filter>"
		},
		"unknown steps": func(n int) string {
			return "<then>" + numbered(`<filter as="S#"/>`, n) + numbered(`<filter><EQ name="a" ref="t#.a"/></filter>`, n) + "</then>"
		},
		"a long array's predicates": func(n int) string {
			return `<filter><some name="` + strings.Repeat("x", 20*n) + `">` + numbered(`<ANY name="a#"/>`, n) + "</some></filter>"
		},
		"an anchored expression": func(n int) string { return `<filter><RE name="a" value="^\pL{` + strconv.Itoa(n/3) + `}$"/></filter>` },
	} {
		usual, large := document(100), document(1000)
		if few, many := allocated(func() { _ = check(usual) }), allocated(func() { _ = check(large) }); many > 20*few || many > 8<<20 {
			t.Errorf("%s: %d bytes, and then %d", name, few, many)
		}
	}
}

func TestAWhollyWrongTagGetsAShortAnswer(t *testing.T) {
	check := checking(t, core.Limits{})
	for _, text := range []string{
		"<then " + numbered(`a#="" `, 1000) + "><filter/></then>",
		"<filter><IN>" + numbered("<name>a</name>", 1000) + "</IN></filter>",
		`<window size="1s"><filter/>` + numbered(`<sum a="" b=""/>`, 1000) + "</window>",
	} {
		if problems := len(core.Problems(check(text))); problems < 20 || problems > 40 {
			t.Errorf("%.40s has %d problems", text, problems)
		}
	}
	ct.Refused(t, check(`<window size="1s"><filter/>`+numbered(`<count as="n#"/>`, 1001)+"</window>"), core.CodeTooLarge, "1000 aggregates")
}

func TestRegularExpressionsAreRefusedBeforeTheyTakeTheMemory(t *testing.T) {
	const limit = 2 << 20
	check := checking(t, core.Limits{Memory: limit})
	matching := func(n int, pattern string) string {
		return "<filter>" + numbered(`<RE name="a" value="`+pattern+`"/>`, n) + "</filter>"
	}
	ct.Must(t, check(matching(1, `(abcdefghijk#){1000}`)))
	ct.Must(t, check(matching(50, `(?i)^[а-я\p{Greek}]+#$`)))
	for _, text := range []string{
		matching(200, `(abcdefghijk#){1000}`),
		matching(1, "["+strings.Repeat(`\pL`, 20_000)+"]"),
		matching(1, "(?i)"+strings.Repeat(`[B-\x{1E942}]`, 200)),
		matching(1, "(?i)"+strings.Repeat("[B-\U0001E942]", 200)),
	} {
		if bytes := allocated(func() { ct.Refused(t, check(text), core.CodeTooLarge, "<limits memory>") }); bytes > 10*limit {
			t.Errorf("%.60s took %d bytes", text, bytes)
		}
	}
	ct.Refused(t, check(matching(1, strings.Repeat(".", 200_000))), core.CodeBadValue, "the limit is 128KiB")
}

func TestNamesThatGrowWhenFlattenedCountAgainstTheEvent(t *testing.T) {
	under := func(name int) error {
		return core.DefaultLimits().CheckEvent(ct.Events(t, `{"`+strings.Repeat("k", name)+`":{`+numbered(`"a#":1,`, 9000)+`"z":[]}}`)[0])
	}
	ct.Must(t, under(1000))
	ct.Refused(t, under(2000), core.CodeTooLarge, "names", "<limits event>")
}

func TestARowOfNothingButSeparatorsTakesLittleMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("reads megabytes several times over")
	}
	first := func(table string) (e *core.Event, err error) {
		if bytes := allocated(func() { e, err = parser.Events(strings.NewReader(table), core.Input{Name: "e.csv"}).Next() }); bytes > 64<<20 {
			t.Errorf("it took %d bytes", bytes)
		}
		return e, err
	}
	padding := strings.Repeat(",", 1<<20)
	e, err := first("a,b" + padding + "\n1,2" + padding)
	ct.Must(t, err)
	ct.Equal(t, e.Get("b").String(), "2")
	_, err = first("a,b" + padding + "c,\n1,2" + padding + "3,")
	ct.Refused(t, err, core.CodeTooLarge, "<limits attributes>")
}

func TestPastTheLimitOnSubscriptionsNoMoreAreMade(t *testing.T) {
	s := serve(t, `<architecture><pack use="standard"/><listen address="127.0.0.1:0"/><limits subscriptions="2"/></architecture>`)
	session := s.Broker().Session(core.Client{})
	subscribe := func() (*core.Subscription, error) {
		source, err := parser.Subscription("", []byte("<filter/>"), core.Limits{})
		ct.Must(t, err)
		return session.Subscribe(s.ctx, source)
	}
	first, err := subscribe()
	ct.Must(t, err)
	_, err = subscribe()
	ct.Must(t, err)
	_, err = subscribe()
	ct.Refused(t, err, core.CodeOverflow, "limit of 2 (<limits subscriptions>)")
	first.Close()
	_, err = subscribe()
	ct.Must(t, err)
}

func TestRulesShareTheMembersOfALargeGroup(t *testing.T) {
	var broker *core.Broker
	load := func(n int) int {
		folder := t.TempDir()
		ct.Must(t, os.WriteFile(filepath.Join(folder, "group"), []byte("staff:::"+numbered("u#,", n)+"ada"), 0o600))
		ct.Must(t, os.WriteFile(filepath.Join(folder, "perms"), []byte(numbered("allowgroup inherit notify /kn/t# staff\n", n)), 0o600))
		return allocated(func() {
			broker = serve(t, `<architecture><pack use="standard"/><listen address="127.0.0.1:0"/><services><service use="auth">
			  <group>`+filepath.Join(folder, "group")+`</group><perms>`+filepath.Join(folder, "perms")+`</perms></service></services></architecture>`).Broker()
		})
	}
	if few, many := load(100), load(1000); many > 10*few {
		t.Errorf("%d bytes, and then %d", few, many)
	}
	publishing := core.Access{Action: core.ActionPublish, Event: &core.Event{Topic: "/t7"}}
	ct.Equal(t, broker.Allows(core.Principal{Name: "ada"}, publishing), true)
	ct.Equal(t, broker.Allows(core.Principal{Name: "eve"}, publishing), false)
}

func TestAWhollyWrongConfigurationTakesLittleMoreThanItsTree(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector, which runs the short tests, empties pools at random")
	}
	known := builtIn(t)
	for _, body := range []string{
		numbered("<a#/>", 20_000), "<services>" + numbered(`<service use="a#"/>`, 20_000) + "</services>",
		numbered(`<limits hops="#"/>`, 20_000), `<allow origin="` + numbered("a# ", 200_000) + `"/>`,
	} {
		document := ct.Document(body)
		tree := allocated(func() { _, _ = parser.Document("", document, core.Limits{}) })
		if bytes := allocated(func() {
			if _, err := config.Parse(ct.File, document, known); err == nil {
				t.Errorf("%.40s was accepted", body)
			}
		}); bytes > 3*tree+30<<20 {
			t.Errorf("%.40s took %d bytes, and its tree %d", body, bytes, tree)
		}
	}
}
