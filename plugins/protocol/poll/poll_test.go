package poll_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/protocol/poll"
)

const polling = dt.Pull + `<protocol><plugin use="poll"/></protocol>`

func start(t *testing.T) *dt.Site { return dt.Start(t, polling, poll.Poll) }

func original(t *testing.T, name string) string {
	return string(sharedtest.Read(t, "original/messages/"+name+"Message.xml"))
}

func send(t *testing.T, c *espalier.Client, message string) string {
	t.Helper()
	answers, err := c.Send(t.Context(), message)
	ct.Must(t, err)
	return string(parser.AppendElement(nil, answers.Children[0]))
}

func TestTheOriginalsMessagesRunUnchanged(t *testing.T) {
	dt.EachClient(t, start, func(t *testing.T, s *dt.Site, connect func() *espalier.Client) {
		c := connect()
		sub, err := c.Subscribe(t.Context(), original(t, "simplePull"))
		ct.Must(t, err)
		// step publishes a match and another event, lets time pass, and says how many notifications still wait.
		step := func(id string, d time.Duration) int {
			s.Publish(`{"@id":"` + id + `","user_name":"Roberto"} {"user_name":"other"}`)
			s.Clock.Advance(d)
			return int(s.Metric("mailbox_waiting"))
		}
		t.Run("simplePull", func(t *testing.T) { ct.Equal(t, step("1", time.Hour), 1) })
		t.Run("start", func(t *testing.T) {
			ct.Equal(t, send(t, c, original(t, "startPolling")), `<polling state="running" pollInterval="2000"/>`)
			ct.Equal(t, step("2", 1999*time.Millisecond), 2)
			ct.Equal(t, step("3", time.Millisecond), 0)
			ct.Equal(t, step("4", 2*time.Second), 0)
			ct.Equal(t, dt.Show(dt.Next(t, sub, 4)...), "1 2 3 4")
		})
		t.Run("pause", func(t *testing.T) {
			ct.Equal(t, send(t, c, original(t, "pausePolling")), `<polling state="paused" pollInterval="2000"/>`)
			ct.Equal(t, step("5", time.Hour), 1)
		})
		t.Run("resume", func(t *testing.T) {
			ct.Equal(t, send(t, c, original(t, "resumePolling")), `<polling state="running" pollInterval="2000"/>`)
			ct.Equal(t, step("6", 2*time.Second), 0)
			ct.Equal(t, dt.Show(dt.Next(t, sub, 2)...), "5 6")
		})
		t.Run("stop", func(t *testing.T) {
			ct.Equal(t, send(t, c, original(t, "stopPolling")), `<polling state="stopped"/>`)
			ct.Equal(t, send(t, c, original(t, "resumePolling")), `<polling state="stopped"/>`)
			ct.Equal(t, step("7", time.Hour), 1)
		})
	})
}

func TestTheOriginalsMessagesRunOverPlainHTTP(t *testing.T) {
	s := start(t)
	for _, command := range []string{"start", "pause", "resume", "stop"} {
		s.Do("POST", "/v1/messages", original(t, command+"Polling"), 200, "<polling state=")
	}
	servetest.Await(t, "polling to end with its request", func() bool { return s.Clock.Alarms() == 0 })
	s.Put("a", original(t, "simplePull"))
	s.Publish(`{"@id":"1","user_name":"Roberto"} {"user_name":"other"}`)
	ct.Equal(t, s.Drain("a").String(), "1")
}

func TestPollingIsTheSessionsOwnAndPassesOverWhatIsOlderThanSince(t *testing.T) {
	s := start(t)
	c, other := espalier.Attach(s.Broker()), s.Subscribe(dt.Pulled(`<filter/>`, ""))
	sub, err := c.Subscribe(t.Context(), dt.Pulled(`<filter/>`, `maxCount="3"`))
	ct.Must(t, err)
	s.Emit("1 2")
	s.Clock.Advance(time.Minute)
	s.Emit("3 4")
	send(t, c, `<poll command="start" since="2026-01-05T09:30:30Z"/>`)
	s.Clock.Advance(time.Second)
	ct.Equal(t, dt.Show(dt.Next(t, sub, 3)...), "gap(1) 3 4")
	ct.Equal(t, ct.IDs(t, other), "")

	for message, says := range map[string]string{`pollInterval="1"`: "at least 10ms", `since="noon"`: "since"} {
		_, err := c.Send(t.Context(), `<poll command="start" `+message+`/>`)
		ct.Refused(t, err, core.CodeBadValue, says)
	}
}

func TestWhatTheOutboxHasNoRoomForWaitsForALaterPoll(t *testing.T) {
	s := dt.Start(t, polling+`<limits outbox="8KiB"/>`, poll.Poll)
	sub := s.Subscribe(dt.Pulled(`<filter/>`, ""))
	_, err := s.Session.Send(t.Context(), core.NewElement("protocol").Add(core.NewElement("poll", "command", "start")))
	ct.Must(t, err)
	var want, got []string
	for n := range 200 {
		want = append(want, strconv.Itoa(n))
	}
	s.Emit(strings.Join(want, " "))
	for range want {
		if s.Clock.Advance(2 * time.Second); s.Metric("mailbox_waiting") == 0 {
			break
		}
		got = append(got, ct.IDs(t, sub))
	}
	ct.Equal(t, len(got) > 5, true)
	ct.Equal(t, strings.Join(append(got, ct.IDs(t, sub)), " "), strings.Join(want, " "))
}
