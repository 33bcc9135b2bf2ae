package standard_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/knownow/routerconf"
)

const fuzzedFile = "fuzzed.xml"

const withADefinition = `<architecture><pack use="standard"/>
  <define tag="above" params="name limit=100"><filter><GT name="$name" value="$limit"/></filter></define>
</architecture>`

// trace has the attributes that the components' examples look at, of every type.
const trace = `
{"@id":"1","@time":"2026-01-05T09:30:00Z","@topic":"/quotes/ACME","symbol":"ACME","price":101.5,"host":"a","tags":["x",2,null]}
{"@id":"2","@time":"2026-01-05T09:30:01Z","account":"ann","result":"failed","host":"a","n":9223372036854775807,"ok":true}
{"@id":"3","@time":"2026-01-05T09:30:01Z","@body":"<order n='2'><item price='7'>é</item><item/></order>","price":"7"}
{"@id":"4","@time":"2026-01-05T09:30:40Z","@topic":"/quotes/B","symbol":"B","price":-1e308,"items":[{"n":1},{"n":2}]}
{"@id":"5","@time":"2026-01-05T09:32:00Z","account":"ann","result":"ok","host":"a","n":9223372036854775807}`

// addExamples seeds a target with the examples of some kinds of component, each as a whole document.
func addExamples(f *testing.F, wrappers map[core.Kind]string) {
	for _, c := range builtIn(f).All() {
		d := c.Declaration()
		if wrapper, wanted := wrappers[d.Kind]; wanted && strings.EqualFold(parser.RootTag([]byte(d.Example)), d.Name) {
			f.Add(fmt.Sprintf(wrapper, d.Example))
		} else if wanted {
			f.Add(d.Example)
		}
	}
}

func replayOf(t testing.TB, plan core.Plan) *core.Replay {
	replay, err := core.NewReplay(plan)
	ct.Must(t, err)
	return replay
}

// notified returns what a subscription makes of the trace.
func notified(t *testing.T, plan core.Plan, text []byte) string {
	source, err := parser.Subscription(fuzzedFile, text, core.Limits{})
	ct.Must(t, err)
	var got strings.Builder
	replay := replayOf(t, plan)
	_, err = replay.Subscribe(source, func(n core.Notification) { fmt.Fprintln(&got, n.Gap, core.Match{Events: n.Events}.IDs()) })
	ct.Must(t, err)
	for _, e := range ct.Events(t, trace) {
		_, err := replay.Publish(e)
		ct.Explained(t, err, "")
	}
	ct.Explained(t, replay.Finish(false), "")
	return got.String()
}

func FuzzSubscriptionsAreRefusedInPlaceOrRun(f *testing.F) {
	addExamples(f, map[core.Kind]string{
		core.KindOperator: "%s", core.KindPredicate: "<filter>%s</filter>",
		core.KindPolicy: `<message><subscribe name="a"><filter/><notification>%s</notification></subscribe></message>`,
	})
	f.Add(`<subscription memory="1KiB"><then by="host"><above name="price" as="a"/><filter><NE name="n" ref="a.price"/></filter></then></subscription>`)
	plan, err := config.Parse(ct.File, []byte(withADefinition), builtIn(f))
	ct.Must(f, err)
	checker := replayOf(f, plan).Broker()
	f.Fuzz(func(t *testing.T, text string) {
		source, err := parser.Subscription(fuzzedFile, []byte(text), core.Limits{})
		if err == nil {
			err = checker.CheckSubscription(source)
		}
		if ct.Explained(t, err, fuzzedFile); err != nil {
			return
		}
		root, err := parser.Document(fuzzedFile, []byte(text), core.Limits{})
		ct.Must(t, err)
		ct.Equal(t, notified(t, plan, parser.AppendElement(nil, root)), notified(t, plan, []byte(text)))
	})
}

func FuzzShorthandStaysOneCondition(f *testing.F) {
	for _, condition := range []string{"price>100", "!a", `'a<b'=" 1"`, "a~^x||y=$", `a="/><ANY name="b`, "a=>1", "a<1,5", "a^=x and b=2"} {
		f.Add("/quotes/*", condition)
	}
	plan, err := config.Parse(ct.File, []byte(standard.Configuration), builtIn(f))
	ct.Must(f, err)
	checker := replayOf(f, plan).Broker()
	f.Fuzz(func(t *testing.T, topic, condition string) {
		text, err := parser.Shorthand(topic, []string{condition})
		if ct.Explained(t, err, ""); err != nil {
			return
		}
		source, err := parser.Subscription(fuzzedFile, text, core.Limits{})
		ct.Must(t, err)
		parts := source.Root.Child("filter").Children
		ct.Equal(t, len(parts), 1+min(len(topic), 1))
		for _, attr := range parts[len(parts)-1].Attrs {
			if attr.Name != "type" {
				ct.Says(t, condition, attr.Value)
			}
		}
		ct.Explained(t, checker.CheckSubscription(source), fuzzedFile)
	})
}

func FuzzProtocolMessagesAreRefusedOrAnsweredInXML(f *testing.F) {
	addExamples(f, map[core.Kind]string{core.KindProtocol: "<message><protocol>%s</protocol></message>"})
	open := ct.Stranger(f, withADefinition, builtIn(f))
	f.Fuzz(func(t *testing.T, text string) {
		session := open()
		defer session.Close()
		protocol, err := parser.Protocol(fuzzedFile, []byte(text), core.Limits{})
		if err == nil {
			err = session.Broker().CheckProtocol(protocol)
		}
		if ct.Explained(t, err, fuzzedFile); err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond) // some messages wait for as long as they may
		defer cancel()
		answer, err := session.Send(ctx, protocol)
		if ct.Explained(t, err, ""); err == nil {
			_, err = parser.Document("", parser.AppendElement(nil, answer), core.Limits{Depth: 1000})
			ct.Must(t, err)
		}
	})
}

func FuzzConfigurationsAreRefusedInPlaceOrCheck(f *testing.F) {
	known, file := builtIn(f), filepath.Join(f.TempDir(), fuzzedFile)
	for _, c := range known.All() {
		if d := c.Declaration(); !d.Kind.OwnsTag() {
			f.Add(`<architecture><pack use="standard"/>` + selection(known, d) + `</architecture>`)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		plan, err := config.Parse(file, []byte(text), known)
		if ct.Explained(t, err, ""); err == nil {
			ct.Must(t, plan.Check())
		}
		for _, p := range core.Problems(err) {
			if p.File == "" {
				t.Fatalf("no place in %v", p)
			}
		}
	})
}

func FuzzRouterConfBecomesAWellFormedConfiguration(f *testing.F) {
	sample, err := os.ReadFile(filepath.Join(sharedtest.Root(), "plugins", "knownow", "routerconf", "testdata", "knrouter.conf"))
	ct.Must(f, err)
	f.Add(string(sample))
	f.Add("set a {x}; set a \"$a${a}\"\nns_param authentication_module knauthenticate\nns_param passwordFilePath $homedir/p\n" +
		"ns_section ns/module/nsopenssl\nns_param port 9443\nns_param CertFile [c \\\n d]")
	file := filepath.Join(f.TempDir(), "knrouter.conf")
	f.Fuzz(func(t *testing.T, text string) {
		translation, err := routerconf.Translate(file, []byte(text))
		if ct.Explained(t, err, file); err != nil {
			return
		}
		merged, err := translation.Onto(translation.Configuration())
		ct.Must(t, err)
		_, err = parser.Document("", merged, core.Limits{})
		ct.Must(t, err)
	})
}
