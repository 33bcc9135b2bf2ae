package config_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

func services(entries string) string { return "<services>" + entries + "</services>" }
func inputs(entries string) string   { return "<inputFilters>" + entries + "</inputFilters>" }

// fault is a line of a configuration with exactly one thing wrong.
type fault struct {
	line string
	code core.Code
	says string
}

// independent faults may stand together in one document.
var independent = []fault{
	{services(`<service use="stor"/>`), core.CodeUnknownComponent, `unknown service "stor"; did you mean "store"?`},
	{services(`<service use="mail" sever="s"/>`), core.CodeUnknownParameter, `has no parameter "sever"; did you mean "server"?`},
	{services(`<service use="hen"/><service use="egg"/>`), core.CodeCycle, "hen → egg → hen"},
	{services(`<service use="geo"/>`), core.CodeUnmetNeed, "needs a dispatcher that offers NEAR"},
	{services(`<service use="dedupe"/>`), core.CodeUnknownComponent, `belongs in another section, as <inputFilters><filter use="dedupe"/>`},
	{services(`<listen/>`), core.CodeUnknownTag, "it stands directly in <architecture>"},
	{services(`store`), core.CodeBadStructure, "<services> holds no text"},
	{`<dispatcher use="loose"/>` + services(`<service use="replica"/>`), core.CodeUnmetNeed, `needs total order, which the dispatcher "loose" does not keep`},
	{inputs(`<filter use="set" name="a" value="b"/>`) + services(`<service use="audit"/>`), core.CodeUnmetNeed, `needs intact content, which the input-filter "set"`},
	{inputs(`<filter use="verify"/><filter use="dedupe"/>`), core.CodeFilterOrder, `"verify" must come after "dedupe"`},
	{inputs(`<filter use="performance" window="soon"/>`), core.CodeBadValue, `"window" of the input-filter "performance"`},
	{`<subscription><plugin use="or" within="5s"/></subscription>`, core.CodeUnknownParameter, `the operator "or" takes no parameters`},
	{`<subscription><require/></subscription>`, core.CodeUnknownTag, `write <subscription><plugin use="require"/></subscription>`},
	{`<allow origin="x"/>`, core.CodeUnknownComponent, `<allow> needs the component "allow", which this build does not have`},
	{`<limits depht="3"/>`, core.CodeUnknownParameter, `did you mean "depth"?`},
	{`<limits event="2GiB"/>`, core.CodeBadValue, `"event" of <limits> cannot be more than 1GiB`},
	{`<limits outbox="-1"/>`, core.CodeBadValue, `"outbox" of <limits>`},
	{`<limits hops="1"/><limits hops="2"/>`, core.CodeBadStructure, `has "hops" more than once`},
	{`<subscribe><filter/></subscribe>`, core.CodeMissingParameter, `needs the parameter "name"`},
	{`<subscribe name="a"/>`, core.CodeBadStructure, "holds at least 1 child"},
	{`<subscribe name="b"><filter><GT name="n"/></filter></subscribe>`, core.CodeMissingParameter, "<GT>"},
	{`<subscribe name="c"><filter/></subscribe><subscribe name="c"><filter/></subscribe>`, core.CodeConflict, `a name of its own, not "c"`},
}

const (
	store     = `<service use="store" dir="d"/>`
	mailbox   = `<service use="mailbox"/>`
	usingThen = `<subscribe name="s"><then><filter/><filter/></then></subscribe>`
)

var others = []fault{
	{services(mailbox), core.CodeMissingNeed, `the service "mailbox" needs "store", which is not selected`},
	{services(store + `<service use="memory"/>`), core.CodeConflict, `conflicts with the service "store" (see test.xml:2:11)`},
	{services(store + store), core.CodeConflict, `the service "store" is selected twice`},
	{`<define tag="then"><filter/></define><pack use="durable"/>`, core.CodeConflict, "the tag <then> has two owners"},
	{usingThen, core.CodeUnknownTag, `belongs to the plug-in "then", which the configuration does not select`},
	{`<filter use="dedupe"/>`, core.CodeUnknownTag, `write <inputFilters><filter use="dedupe"/></inputFilters>`},
	{`<pack/>`, core.CodeMissingParameter, `<pack> needs the attribute "use"`},

	// What only follows from a slip is not reported beside it.
	{services(`<service use="stor" dir="d"/>` + mailbox), core.CodeUnknownComponent, `did you mean "store"?`},
	{services(`<service use="store"/>` + mailbox), core.CodeMissingParameter, `needs the parameter "dir"`},
	{services(`<service name="store" dir="d"/>` + mailbox), core.CodeMissingParameter, `needs the attribute "use"`},
	{`<servces>` + store + `</servces>` + services(mailbox), core.CodeUnknownTag, `did you mean "services"?`},
	{`<services use="store">` + mailbox + `</services>`, core.CodeBadStructure, "<services> selects nothing itself"},
	{`<subscription><plugin use="thenn"/></subscription>` + usingThen, core.CodeUnknownComponent, `did you mean "then"?`},
	{`<pack use="durabel"/>` + usingThen, core.CodeUnknownComponent, `did you mean "durable"?`},
	{`<define><filter/></define><subscribe name="s"><mine/></subscribe>`, core.CodeMissingParameter, `needs the parameter "tag"`},
}

func expectFaults(t *testing.T, faults ...fault) {
	t.Helper()
	var body []string
	for _, f := range faults {
		body = append(body, f.line)
	}
	err := ct.Check(t, strings.Join(body, "\n"), components...)
	problems := core.Problems(err)
	if len(problems) != len(faults) {
		t.Fatalf("%s\nhas %d faults, but these were found:%s", strings.Join(body, "\n"), len(faults), lines(err))
	}
	for i, f := range faults {
		ct.Refused(t, problems[i], f.code, f.says)
		ct.Equal(t, problems[i].Position, core.Position{File: ct.File, Line: i + 2, Column: max(problems[i].Column, 1)})
	}
}

func TestOneFaultIsOneProblemAtItsPlace(t *testing.T) {
	for _, f := range slices.Concat(independent, others) {
		expectFaults(t, f)
	}
}

func TestAllProblemsAreReportedAtOnceInTheOrderOfTheDocument(t *testing.T) {
	expectFaults(t, independent...)
	random, faults := rand.New(rand.NewPCG(5, 6)), slices.Clone(independent)
	for range 200 {
		random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		expectFaults(t, faults[:1+random.IntN(len(faults))]...)
	}
}

func TestCheckingStartsNothing(t *testing.T) {
	ct.Must(t, ct.Check(t, services(`<service use="broken"/>`), components...))
	_, err := config.Start(t.Context(), ct.File, ct.Document(services(`<service use="broken"/>`)), ct.Registry(t, components...), config.Options{})
	ct.Refused(t, err, core.CodeUnavailable, `test.xml:2:11: the service "broken" did not start: no disk`)
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(everySection))
	f.Add(ct.Document(withSecrets))
	f.Add(ct.Document(inTheOriginalForm))
	for _, fault := range slices.Concat(independent, others) {
		f.Add(ct.Document(fault.line))
	}
	known := ct.Registry(f, components...)
	f.Fuzz(func(t *testing.T, text []byte) {
		plan, err := config.Parse(ct.File, text, known)
		if err == nil {
			ct.Must(t, plan.Check())
		}
		for _, p := range core.Problems(err) {
			if p.File != ct.File || p.Code == core.CodeInternal {
				t.Fatalf("a problem without a place, or a panic: %v", p)
			}
		}
	})
}
