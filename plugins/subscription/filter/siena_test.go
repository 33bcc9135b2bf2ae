package filter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/leaftest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

// All the subscriptions are in force at once and several times over, so the answers come through the indexes.
func TestAnswersAgreeWithSiena(t *testing.T) {
	const answers, copies = 3420, 10
	rows := slices.Collect(strings.Lines(string(sharedtest.Read(t, "cases/siena-operators.tsv"))))[1:]
	configtest.Equal(t, len(rows), answers)
	for name, dispatchers := range leaftest.Dispatchers {
		session, subscriptions := leaftest.Start(t, leaftest.Plan(dispatchers...)), map[string]*core.Subscription{}
		published, cases := map[string]bool{}, map[*core.Subscription]map[string]bool{}
		var events strings.Builder
		for _, row := range rows {
			cells := strings.Split(strings.TrimRight(row, "\r\n"), "\t")
			document := fmt.Sprintf(`<filter><%s><name>x</name><value type="siena%s">%s</value></%[1]s></filter>`, cells[0], cells[3], cells[4])
			if subscriptions[document] == nil {
				for range copies {
					subscriptions[document] = leaftest.Subscribe(t, session, document)
				}
				cases[subscriptions[document]] = map[string]bool{}
			}
			id, attribute := cells[1]+":"+cells[2], ""
			if cases[subscriptions[document]][id] = cells[5] == "true"; cells[1] != "absent" {
				attribute = fmt.Sprintf(`<attribute><name>x</name><value type="siena%s">%s</value></attribute>`, cells[1], cells[2])
			}
			if !published[id] {
				published[id] = true
				fmt.Fprintf(&events, `<event id=%q>%s</event>`, id, attribute)
			}
		}
		_, err := session.Publish(t.Context(), configtest.Events(t, events.String())...)
		configtest.Must(t, err)
		agreed := 0
		for s, matches := range cases {
			selected := strings.Fields(configtest.IDs(t, s))
			for id, want := range matches {
				if slices.Contains(selected, id) == want {
					agreed++
				} else {
					t.Errorf("on %s, %s against %s: Siena says %v", name, s.Text(), id, want)
				}
			}
		}
		configtest.Equal(t, agreed, answers)
	}
}
