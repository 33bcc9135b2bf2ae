package push_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/leaftest"
	"github.com/espalier-pubsub/espalier/internal/operatortest"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
)

func withPolicy(policy string) string {
	return `<subscribe><subscription memory="16KiB"><filter/></subscription><notification>` + policy + `</notification></subscribe>`
}

// drain returns the ids and the gaps that wait for a subscriber, and what ended its subscription.
func drain(s *core.Subscription) (ids []string, lost int64, err error) {
	for {
		taken, err := s.Take(nil)
		if len(taken) == 0 {
			return ids, lost, err
		}
		ids, lost = append(ids, core.Match{Events: taken[0].Events}.IDs()...), lost+taken[0].Gap
	}
}

func numbered(count int) string {
	var events strings.Builder
	for i := range count {
		fmt.Fprintf(&events, `{"@id":"%d"}`, i)
	}
	return events.String()
}

func TestDeliversAtOnceByDefault(t *testing.T) {
	rig := configtest.Start(t, "")
	unnamed, named := rig.Subscribe("<filter/>"), rig.Subscribe(withPolicy("<push/>"))
	rig.Publish(numbered(2))
	configtest.Equal(t, configtest.IDs(t, unnamed), "0 1")
	configtest.Equal(t, configtest.IDs(t, named), "0 1")
}

func TestDeliversWhatHasGatheredWhenThePeriodEnds(t *testing.T) {
	rig := configtest.Start(t, "")
	s := rig.Subscribe(withPolicy(push.Push.Example))
	for _, step := range []struct {
		publish string
		wait    time.Duration
		want    string
	}{
		{"a", 3 * time.Second, ""}, {"b", 2*time.Second - 1, ""}, {"c", 1, "a b c"},
		{"d", 4 * time.Second, ""}, {"e", time.Hour, "d e"}, {"f", 5 * time.Second, "f"},
	} {
		rig.Publish(`{"@id":"` + step.publish + `"}`)
		rig.Clock.Advance(step.wait)
		configtest.Equal(t, configtest.IDs(t, s), step.want)
	}
}

func TestAShutdownDeliversWhatHasGathered(t *testing.T) {
	rig := configtest.Start(t, "")
	s := rig.Subscribe(withPolicy(`<push every="1h"/>`))
	rig.Publish(numbered(3))
	configtest.Must(t, rig.Broker().Close(t.Context()))
	ids, lost, err := drain(s)
	configtest.Equal(t, strings.Join(ids, " "), "0 1 2")
	configtest.Equal(t, lost, 0)
	configtest.Refused(t, err, core.CodeClosed)
}

func TestAReplayDeliversTheLastPeriodToo(t *testing.T) {
	c := operatortest.Case{Plan: operatortest.Plan(), Subscription: withPolicy(`<push every="1h"/>`), Events: `{"@id":"a","@time":1} {"@id":"b","@time":2}`}
	configtest.Equal(t, strings.Join(operatortest.Show(c.Replay(t)), ","), "a,b")
}

func TestGatheringPastTheBudgetDropsTheOldestAndSaysSo(t *testing.T) {
	const count = 200
	rig := configtest.Start(t, "")
	s := rig.Subscribe(withPolicy(`<push every="1s"/>`))
	rig.Publish(numbered(count))
	rig.Clock.Advance(time.Second)
	ids, lost, err := drain(s)
	configtest.Must(t, err)
	if lost == 0 || len(ids) == 0 || int(lost)+len(ids) != count || ids[0] != fmt.Sprint(lost) {
		t.Fatalf("got a gap of %d and the events %v, of %d", lost, ids, count)
	}
}

func TestOverflow(t *testing.T) {
	const count = 100
	// flood publishes far more than the outbox holds, and closes done when the publisher is let go.
	flood := func(t *testing.T, overflow string) (rig *configtest.Rig, s *core.Subscription, done chan struct{}) {
		rig, done = configtest.Start(t, `<limits outbox="4KiB"/>`), make(chan struct{})
		s = rig.Subscribe(withPolicy(`<push overflow="` + overflow + `"/>`))
		events := configtest.Events(t, numbered(count))
		go func() {
			defer close(done)
			if _, err := rig.Session.Publish(t.Context(), events...); err != nil {
				t.Error(err)
			}
		}()
		return rig, s, done
	}
	for overflow, wantEnd := range map[string]core.Code{"drop": "", "disconnect": core.CodeOverflow} {
		t.Run(overflow, func(t *testing.T) {
			rig, s, done := flood(t, overflow)
			rig.Clock.AwaitAlarms(t, 1)
			rig.Clock.Advance(250 * time.Millisecond)
			<-done
			ids, lost, err := drain(s)
			configtest.Equal(t, core.CodeOf(err), wantEnd)
			if len(ids) == 0 || lost == 0 || err == nil && len(ids)+int(lost) != count {
				t.Fatalf("got %d events and a gap of %d, of %d", len(ids), lost, count)
			}
		})
	}
	t.Run("block", func(t *testing.T) {
		rig, s, done := flood(t, "block")
		for i := range count {
			n, err := s.Next(t.Context())
			configtest.Must(t, err)
			configtest.Equal(t, n.Gap, 0)
			configtest.Equal(t, n.Events[0].ID, fmt.Sprint(i))
			rig.Clock.Advance(time.Minute)
		}
		<-done
	})
}

func TestRefusals(t *testing.T) {
	leaftest.ExpectRefusals(t, map[string]string{
		withPolicy(`<push every="0"/>`):       "it must be above zero",
		withPolicy(`<push overflow="wait"/>`): `"wait" is not one of drop, block, disconnect`,
	})
}
