//go:build libxml2

package schema_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/libxml2"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/parser/schema"
)

func compile(t ct.T, components []core.Component) *libxml2.Schema {
	t.Helper()
	compiled, err := libxml2.CompileSchema(libxml2.File{Name: "espalier.xsd", Text: schema.Compose(components)})
	ct.Must(t, err)
	return compiled
}

func brokerOf(t ct.T, plan core.Plan) *core.Broker {
	t.Helper()
	replay, err := core.NewReplay(plan)
	ct.Must(t, err)
	return replay.Broker()
}

func TestEveryExampleIsValidAndOnlyWithItsPlugIn(t *testing.T) {
	all := builtIn(t)
	whole, checked := compile(t, all), 0
	for i, c := range all {
		d := c.Declaration()
		if !d.Kind.OwnsTag() {
			continue
		}
		example := d.Example
		if d.Kind == core.KindPolicy && !strings.Contains(example, "<notification") {
			example = `<subscribe><filter/><notification>` + example + `</notification></subscribe>`
		}
		if err := whole.Validate([]byte(example), time.Minute); err != nil {
			t.Errorf("the example of the %s is not valid: %v\n%s", d, err, example)
		}
		if compile(t, append(all[:i:i], all[i+1:]...)).Validate([]byte(example), time.Minute) == nil {
			t.Errorf("the example of the %s is valid without it", d)
		}
		checked++
	}
	ct.Equal(t, checked > 30, true)
}

func TestTheCorrelationCasesAreValid(t *testing.T) {
	compiled, checked := compile(t, builtIn(t)), 0
	for line := range bytes.Lines(sharedtest.Read(t, "cases/correlation.jsonl")) {
		var c struct{ Subscription string }
		ct.Must(t, json.Unmarshal(line, &c))
		if err := compiled.Validate([]byte(c.Subscription), time.Minute); err != nil {
			t.Errorf("%s: %v", c.Subscription, err)
		}
		checked++
	}
	ct.Equal(t, checked > 0, true)
}

func withoutSchemaTypes(e *core.Element) *core.Element {
	e.SchemaType = ""
	for _, child := range e.Children {
		withoutSchemaTypes(child)
	}
	return e
}

// takes reports whether the broker reads a document as a subscription, a protocol message or an event.
func takes(b *core.Broker, document []byte) bool {
	if source, err := parser.Subscription("", document, core.Limits{}); err == nil && b.CheckSubscription(source) == nil {
		return true
	}
	if protocol, err := parser.Protocol("", document, core.Limits{}); err == nil && b.CheckProtocol(protocol) == nil {
		return true
	}
	_, err := parser.Events(bytes.NewReader(document), core.Input{}).Next()
	return err == nil
}

// The schema has no namespace, so the originals lose theirs, and their xsi:type with them.
func TestTheOriginalMessagesAreValidJustWhenTheBrokerTakesThem(t *testing.T) {
	broker := brokerOf(t, core.Select(standard.Pack))
	compiled, verdicts := compile(t, broker.Components()), map[bool]int{}
	ct.Must(t, filepath.WalkDir(sharedtest.Path(t, "original/messages"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		original, err := os.ReadFile(path)
		plain := original
		if root, err := parser.Document(path, original, core.Limits{}); err == nil {
			plain = parser.AppendIndented(nil, withoutSchemaTypes(root))
		}
		problem, taken := compiled.Validate(plain, time.Minute), takes(broker, original)
		if verdicts[taken]++; taken != (problem == nil) {
			t.Errorf("%s: taken by the broker: %v; the schema says: %v", entry.Name(), taken, problem)
		}
		return err
	}))
	t.Logf("%d valid, %d not", verdicts[true], verdicts[false])
	ct.Equal(t, verdicts[true] >= 30 && verdicts[false] >= 2, true)
}

func TestWrongDocumentsAreRejectedByBoth(t *testing.T) {
	broker := brokerOf(t, core.Select(standard.Pack))
	compiled := compile(t, broker.Components())
	for document, says := range map[string]string{
		`<filtre/>`:                                                             "filtre",
		`<subscription/>`:                                                       "Missing child",
		`<GT name="a" value="1"/>`:                                              "GT",
		`<filter><GT value="1"/></filter>`:                                      "GT.name.exactly-once",
		`<filter><GT name="a" val="1"/></filter>`:                               "'val'",
		`<filter><GT name="a" value="1" type="number"/></filter>`:               "'number'",
		`<filter><GT name="a" value="1"><name>b</name></GT></filter>`:           "GT.name.exactly-once",
		`<filter><or><filter/><filter/></or></filter>`:                          "'or'",
		`<filter>text</filter>`:                                                 "Character content",
		`<then within="soon"><filter/><filter/></then>`:                         "'soon'",
		`<then mode="twice"><filter/><filter/></then>`:                          "'twice'",
		`<then><filter as="a.b"/><filter/></then>`:                              "'a.b'",
		`<or><filter/><not><filter/></not></or>`:                                "'not'",
		`<stateFilter attribute="a" intOp="NE" value="1"/>`:                     "'NE'",
		`<subscription memory="0"><filter/></subscription>`:                     "'0'",
		`<subscribe><filter/><notification><shove/></notification></subscribe>`: "shove",
		`<message><protocol><filter/></protocol></message>`:                     "'filter'",
		`<request><newObject accountName="a" objectId="1"/></request>`:          "objectName",
		`<tuplespace><get/></tuplespace>`:                                       "get.attribute.exactly-once",
	} {
		if err := compiled.Validate([]byte(document), time.Minute); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want a problem with %s", document, err, says)
		}
		if takes(broker, []byte(document)) {
			t.Errorf("the broker takes %s", document)
		}
	}
}

func TestEveryFormOfDocumentIsValid(t *testing.T) {
	broker := brokerOf(t, core.Select(standard.Pack))
	compiled := compile(t, broker.Components())
	for _, document := range []string{
		`<subscription xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="espalier.xsd"><topic>/a</topic></subscription>`,
		`<message><subscribe name="n"><subscription memory="1 MiB"><filter/></subscription><notification><push/></notification></subscribe></message>`,
		`<subscribe><notification/><filter/><require>a</require></subscribe>`,
		"<filter><EQ>\n<value type='sienaString' xml:space='preserve'> a </value><name>b</name></EQ><ANY name='c'>\n</ANY></filter>",
		`<message><protocol><tuplespace><list/></tuplespace><request><listAccounts/></request></protocol></message>`,
		`<message><publish><event><a>1</a></event></publish></message>`,
		`<events><event topic="/a"><attribute name="a" type="int">1</attribute><body><any xmlns="urn:x"/></body></event></events>`,
	} {
		if err := compiled.Validate([]byte(document), time.Minute); err != nil || !takes(broker, []byte(document)) {
			t.Errorf("%s: taken by the broker: %v; the schema says: %v", document, takes(broker, []byte(document)), err)
		}
	}
}
