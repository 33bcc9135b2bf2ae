package cli_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

// originalEvents has the attributes of each event file, or for the ticker's many a few of them.
var originalEvents = []struct{ file, holds string }{
	{"event.xml", `{"type":"some_value","name":"Roberto","office":247}`},
	{"event.xml.old", `{"type":"some_value","user_name":"Roberto","office":247}`},
	{"event2.xml", `{"header_prop":"Some property","header_double":12.31,"some_name":"Roberto","long_number":12313124,"integer_number":123}`},
	{"eventA.xml", `{"name":"A"}`},
	{"eventB.xml", `{"name":"B"}`},
	{"eventPlain.xml", `{"type":"some_value","user_name":"Roberto","office":247}`},
	{"sienaEvent.xml", `{"type":"some_value","user_name":"Roberto","office":247}`},
	{"tickerEvent.xml", `{"TICKERTEXT":"New File Added to Folder: somefile.txt","CLASSIFICATION":"UNCLASSIFIED"}`},
	// These are ours. They come last, and give every subscription something to select.
	{"", `{"SUBSCRIPTION":"*"}`},
	{"", `{"age":19,"hight":19}`},
	{"", `{"user_name":"Roberto","type":"Yancees1.0","name":"Roberto","SUBSCRIPTION":"*"}`},
}

var everyEvent = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}

// originalSubscriptions has the events that each pushed filter or require selects.
var originalSubscriptions = map[string][]int{
	"complexSubscription.xml":                      {9, 10},
	"simpleMessage.xml":                            {0, 10},
	"simpleSubscription.xml":                       {1, 5, 6, 10},
	"simpleSubscriptionPlain.xml":                  {1, 5, 6, 10},
	"subscription.xml":                             {1, 5, 6, 10},
	"switchThroughputSubscription.xml":             everyEvent,
	"throughputSubscription.xml":                   {0, 10},
	"throughputTopicSubscription.xml":              {0, 3, 4, 10},
	"yancessSubscribeAll.xml":                      everyEvent,
	"vavoom/vavoomRequireAllSubscription.xml":      everyEvent,
	"vavoom/vavoomRequireAllSubscriptionPlain.xml": everyEvent,
	"vavoom/vavoomRequireSubscription.xml":         {8, 10},
	"vavoom/vavoomSubscriptionMessage.xml":         {8, 10},
}

func originalMessage(t *testing.T, name string) string {
	return sharedtest.Path(t, "original/messages/"+name)
}

func originalEventFiles(t *testing.T) (paths []string) {
	for _, e := range originalEvents {
		if e.file == "" {
			paths = append(paths, write(t, "ours.json", e.holds))
		} else {
			paths = append(paths, originalMessage(t, e.file))
		}
	}
	return paths
}

func wantOriginalEvents(t *testing.T, subscription, output string) {
	t.Helper()
	got, selected := notifications(t, output), originalSubscriptions[subscription]
	if len(got) != len(selected) {
		t.Fatalf("%s selected %d events, want %d:\n%s", subscription, len(got), len(selected), output)
	}
	for i, n := range got {
		var want map[string]any
		if err := json.Unmarshal([]byte(originalEvents[selected[i]].holds), &want); err != nil {
			t.Fatal(err)
		}
		for name, value := range want {
			if len(n.Events) != 1 || n.Events[0][name] != value {
				t.Errorf("%s: notification %d is %v, want %s = %v", subscription, i, n.Events, name, value)
			}
		}
	}
}

func TestOriginalMessagesRunThroughMatch(t *testing.T) {
	events := originalEventFiles(t)
	for subscription := range originalSubscriptions {
		wantOriginalEvents(t, subscription, run(t, append([]string{"match", originalMessage(t, subscription)}, events...)...))
	}
}

func TestOriginalMessagesRunThroughServePubAndSub(t *testing.T) {
	for name, configuration := range map[string]string{"standard": "", "fast switch": "minimalFastSwitchConfiguration.xml"} {
		t.Run(name, func(t *testing.T) {
			var flags []string
			if configuration != "" {
				flags = []string{"--config", sharedtest.Path(t, "original/configurations/"+configuration)}
			}
			url, subscribers := serve(t, flags...), map[string]*command{}
			for subscription, selected := range originalSubscriptions {
				if onlyRequires := !strings.Contains(string(sharedtest.Read(t, "original/messages/"+subscription)), "filter>"); onlyRequires || configuration == "" {
					subscribers[subscription] = subscribe(t, url, "--count", strconv.Itoa(len(selected)), originalMessage(t, subscription))
				}
			}
			wantIn(t, run(t, append([]string{"pub", "--url", url}, originalEventFiles(t)...)...), `{"accepted":11}`)
			for subscription, subscriber := range subscribers {
				wantOriginalEvents(t, subscription, subscriber.exits(0).out.String())
			}
		})
	}
}

func TestOriginalFilesThatAreNoMessagesGetAClearError(t *testing.T) {
	subscription, events := originalMessage(t, "yancessSubscribeAll.xml"), originalMessage(t, "event.xml")
	for _, name := range []string{"sample01.xml", "sample01bad.xml"} {
		path := originalMessage(t, name)
		for _, args := range [][]string{{"check", path}, {"match", path, events}, {"match", subscription, path}} {
			c := start(t, args...).exits(1)
			if !regexp.MustCompile(name + `:\d+:\d+: .*(slideshow|item)`).MatchString(c.err.String()) {
				t.Errorf("%q said %s", args, c.err)
			}
		}
	}
}

func TestCorrelationCasesPassThroughMatch(t *testing.T) {
	for line := range strings.Lines(string(sharedtest.Read(t, "cases/correlation.jsonl"))) {
		var c struct {
			Name, Subscription string
			Events             json.RawMessage
			Expect             []any
		}
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.Name, func(t *testing.T) {
			var got, want []string
			derived := false
			for _, expected := range c.Expect {
				_, derived = expected.(map[string]any)
				want = append(want, fmt.Sprint(expected))
			}
			for _, n := range notifications(t, run(t, "match", write(t, "case.xml", c.Subscription), write(t, "case.json", string(c.Events)))) {
				if !derived {
					got = append(got, fmt.Sprint(n.ids()))
					continue
				}
				delete(n.Events[0], "@id")
				delete(n.Events[0], "@time")
				got = append(got, fmt.Sprint(n.Events[0]))
			}
			slices.Sort(got)
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
