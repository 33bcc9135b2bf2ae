package tuplespace_test

import (
	"context"
	"regexp"
	"testing"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/parser"
)

// The original messages have no stateFilter, though their schemas allow one wherever a filter stands.
func TestTheOriginalEDEMMessagesUnderTheOriginalConfiguration(t *testing.T) {
	known, err := standard.Registry()
	ct.Must(t, err)
	filters := regexp.MustCompile(`(?s)<\w+:filter [^>]*>\s*<ssub:EQ>\s*<sevt:name>(\w+)</sevt:name>\s*<sevt:value[^>]*>(\s*\w+\s*)<.*?:filter>`)
	const asState = `<patt:stateFilter patt:stringOp="EQS"><patt:attribute>$1</patt:attribute><patt:value>$2</patt:value></patt:stateFilter>`
	steps := [][2]string{{"name", "value2"}, {"name1", "value1"}, {"name", "value1"}, {"name", "other"}, {"name", "value2"}}

	for _, file := range []string{"patternSubscription.xml", "ruleSubscription.xml"} {
		running, err := config.Start(t.Context(), "edem.xml", sharedtest.Read(t, "original/configurations/edemConfiguration.xml"), known, config.Options{})
		ct.Must(t, err)
		t.Cleanup(func() { ct.Must(t, running.Broker().Close(context.Background())) })
		rig := &ct.Rig{Running: running, Session: running.Broker().Session(core.Client{})}
		subscribe := func(document []byte) *core.Subscription {
			source, err := parser.Subscription(file, document, core.Limits{})
			ct.Must(t, err)
			s, err := rig.Session.Subscribe(t.Context(), source)
			ct.Must(t, err)
			return s
		}
		original := sharedtest.Read(t, "original/messages/edem/"+file)
		ofEvents, ofState := subscribe(original), subscribe(filters.ReplaceAll(original, []byte(asState)))

		for _, step := range steps {
			_, err := rig.Session.Publish(t.Context(), &core.Event{Fields: []core.Field{{Name: step[0], Value: core.StringValue(step[1])}}})
			ct.Must(t, err)
		}
		ct.Equal(t, changes(t, ofEvents), "value1 value2")
		ct.Equal(t, changes(t, ofState), "")

		for _, step := range steps {
			send(t, rig, `<put attribute="`+step[0]+`" value="`+step[1]+`"/>`)
		}
		ct.Equal(t, changes(t, ofEvents), "")
		ct.Equal(t, changes(t, ofState), "name,value1,value2 name,value2,other")
	}
}
