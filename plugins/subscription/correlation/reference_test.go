package correlation_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/operatortest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

func TestWorkedCases(t *testing.T) {
	lines := bytes.Split(bytes.TrimSpace(sharedtest.Read(t, "cases/correlation.jsonl")), []byte("\n"))
	for _, line := range lines {
		var worked struct {
			Name, Subscription string
			Events             json.RawMessage
			Expect             []any
		}
		if err := json.Unmarshal(line, &worked); err != nil {
			t.Fatal(err)
		}
		c := given(worked.Subscription, string(worked.Events))
		for way, run := range map[string]func(operatortest.T) []core.Notification{"replay": c.Replay, "live": c.Live, "restarting": c.Restarting} {
			t.Run(worked.Name+"/"+way, func(t *testing.T) {
				missing := slices.Clone(worked.Expect)
				for _, n := range run(t) {
					i := slices.IndexFunc(missing, func(expected any) bool { return isExpected(n, expected) })
					if i < 0 {
						t.Fatalf("got %q, which is not among %v", operatortest.Show([]core.Notification{n}), missing)
					}
					missing = slices.Delete(missing, i, i+1)
				}
				if len(missing) > 0 {
					t.Errorf("%v never came", missing)
				}
			})
		}
	}
}

// isExpected compares a notification with a list of ids, or with the attributes of a derived event.
func isExpected(n core.Notification, expected any) bool {
	var ids []any
	attributes := map[string]any{}
	for _, e := range n.Events {
		ids = append(ids, e.ID)
		e.Walk(func(name string, v core.Value) {
			if attributes[name] = v.String(); v.Type() != core.TypeString {
				attributes[name], _ = v.Float()
			}
		})
	}
	return reflect.DeepEqual(expected, ids) || len(ids) == 1 && reflect.DeepEqual(expected, attributes)
}

var originalMessages = map[string]struct{ events, want string }{
	"orSequenceSubscription.xml":   {"R1,user_name=Roberto X1,user_name=Rob R2,user_name=Roberto", "R1|R2"},
	"orSequenceSubscriptionAB.xml": {"B1,name=B C1,name=C A1,name=A", "B1|A1"},
	// after="500" within="2000"
	"andSequenceSubscription.xml": {
		"R1@1,user_name=Roberto R2@1.499,user_name=Roberto R3@1.5,user_name=Roberto X1@2,user_name=Rob R4@3.499,user_name=Roberto", "R1 R3|R3 R4"},
	// after="500" within="3000"
	"andSequenceSubscriptionAB.xml": {"B1@1,name=B A1@1.499,name=A A2@1.5,name=A B2@4.499,name=B", "B1 A2|A2 B2"},
	"thenSequenceSubscription.xml":  {"R1,user_name=Roberto X1,user_name=Rob R2,user_name=Roberto R3@999,user_name=Roberto", "R1 R2|R2 R3"},
	// after="500" within="3000"
	"thenSequenceSubscriptionAB.xml": {"B1@0.1,name=B A1@1,name=A B2@1.499,name=B B3@1.5,name=B A2@2,name=A B4@5,name=B", "A1 B3"},
	"sequenceSubscription.xml": {`[{"@id":"Y1","@time":1,"yancees.type":"Yancees 1.0"}, {"@id":"X1","@time":2,"yancees.type":"other"},
		{"@id":"Y2","@time":3,"yancees.type":"Yancees 1.0"}, {"@id":"Y3","@time":4,"yancees.type":"Yancees 1.0"}]`, "Y1 Y2"},
	"edem/patternSubscription.xml": {"W1,name=value2 V1,name=value1 V2,name=value1 W2,name=value2 W3,name=value2", "V1 W2"},
	// The event that completes the pattern also closes the rule.
	"edem/ruleSubscription.xml": {
		"V1,name=value1 O1,name1=value1 W1,name=value2 O2,name1=value1 V2,name=value1 W2,name=value2 V3,name=value1 W3,name=value2", "V2 W2"},
}

func TestOriginalSubscriptionsSelect(t *testing.T) {
	for name, c := range originalMessages {
		t.Run(name, func(t *testing.T) {
			given(string(sharedtest.Read(t, "original/messages/"+name)), c.events).Expect(t, strings.Split(c.want, "|")...)
		})
	}
}

func TestEveryOriginalSubscriptionWithAnOperatorIsTested(t *testing.T) {
	operator := regexp.MustCompile(`<(\w+:)?(or|and|then|sequence|pattern|rule)[\s>]`)
	messages, found := os.DirFS(sharedtest.Path(t, "original/messages")), 0
	err := fs.WalkDir(messages, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(messages, name)
		if operator.Match(content) {
			if found++; originalMessages[name].want == "" {
				t.Errorf("%s has no test", name)
			}
		}
		return err
	})
	if err != nil || found != len(originalMessages) {
		t.Errorf("found %d of %d subscriptions: %v", found, len(originalMessages), err)
	}
}
