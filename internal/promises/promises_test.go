package promises

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

const everything = `<filter/>`

func idOf(line dt.Line) string { return dt.Lines{line}.String() }

// A kill leaves the system's buffers as they are. Power cuts are simulated in pebblestore's tests.
func TestSafe(t *testing.T) {
	t.Run("killed under load", func(t *testing.T) {
		s := serve(t, t.TempDir())
		s.pull("a", everything, "")
		s.pull("b", everything, "")
		s.do("PUT", "/v1/subscriptions/c", `<subscribe><filter/><notification><queue name="c"/></notification></subscribe>`)
		l := startLoad(t, s)
		l.crashes(func() {})
		for _, mailbox := range []string{"subscriptions/a", "subscriptions/b", "queues/c"} {
			stored := map[string]bool{}
			for _, line := range s.fetch(mailbox, "max=10000000") {
				ct.Equal(t, line.Gap, 0)
				stored[idOf(line)] = true
			}
			for p, last := range l.sequences() {
				for n := range last {
					if id := fmt.Sprint(p, ":", n+1); !stored[id] {
						t.Fatalf("%s was acknowledged, and is not in %s", id, mailbox)
					}
				}
			}
		}
	})

	t.Run("short of space", func(t *testing.T) {
		s := serve(t, t.TempDir())
		s.pull("a", everything, "")
		s.do("POST", "/v1/events", `{"@id":"1"} {"@id":"2"}`)
		s.flags = configuration(t, `<services><service use="store" reserve="1000000GiB"/></services>`)
		s.crash()
		status, reply, err := s.try(t.Context(), "POST", "/v1/events", `{"@id":"3"}`)
		ct.Must(t, err)
		ct.Equal(t, status, http.StatusServiceUnavailable)
		ct.Says(t, reply, "the store is full")
		s.ack("a", s.all("a")[0])
		ct.Equal(t, s.all("a").String(), "2")
	})

	t.Run("a second process", func(t *testing.T) {
		s := serve(t, t.TempDir())
		ct.Says(t, run(t, 1, "serve", "--data", s.dir, "--listen", "127.0.0.1:0"), s.dir, "in use")
	})
}

// The reader begins with a backlog that has gone to the disk, catches up, and loses its connection at each kill.
func TestOrdered(t *testing.T) {
	s := serve(t, t.TempDir(), configuration(t, `<services><service use="mailbox" threshold="10"/></services>`)...)
	s.pull("a", everything, "")
	l := startLoad(t, s)
	l.advance()
	consumer, err := s.dial().Named("a").Consume(t.Context())
	ct.Must(t, err)
	var read sequences
	count, ctx := 0, servetest.Context(t)
	catchUp := func() {
		for goal := l.total(); count < goal; count++ {
			n, err := consumer.Next(ctx)
			ct.Must(t, err)
			ct.Equal(t, n.Gap, 0)
			read.follow(t, n.Events[0].ID)
			consumer.Ack(n.Cursor)
		}
	}
	l.crashes(func() { catchUp(); l.advance(); catchUp() })
	catchUp()
	ct.Equal(t, read, l.sequences())
	ct.Must(t, consumer.Close())
	ct.Equal(t, s.all("a").String(), "")
}

func TestNeverSilent(t *testing.T) {
	t.Run("retention passes the reader, between kills", func(t *testing.T) {
		s := serve(t, t.TempDir())
		s.pull("whole", everything, "")
		s.pull("short", everything, `maxCount="50"`)
		l := startLoad(t, s)
		l.crashes(func() {})
		whole, at := s.all("whole"), 0
		for _, line := range s.all("short") {
			if at += line.Gap; line.Gap == 0 {
				ct.Equal(t, idOf(line), idOf(whole[at]))
				at++
			}
		}
		ct.Equal(t, at, l.total())
		ct.Equal(t, len(s.all("short")), 51)
	})

	t.Run("the store is wiped", func(t *testing.T) {
		s := serve(t, t.TempDir())
		s.pull("a", everything, "")
		s.do("POST", "/v1/events", `{"@id":"1"}`)
		cursor := s.all("a")[0].Cursor
		s.dir = t.TempDir()
		s.crash()
		s.pull("a", everything, "")
		s.do("POST", "/v1/events", `{"@id":"2"} {"@id":"3"}`)
		ct.Equal(t, s.fetch("subscriptions/a", "after="+cursor).String(), "gap(-1) 2 3")
	})

	t.Run("a bit is flipped", func(t *testing.T) {
		s := serve(t, t.TempDir())
		s.pull("a", everything, "")
		for _, id := range []string{"before", "damaged", "after", "last"} {
			s.do("POST", "/v1/events", `{"@id":"`+id+`","text":"text of `+id+`"}`)
		}
		s.kill()
		flip(t, s.dir, "text of damaged")
		ct.Says(t, run(t, 1, "serve", "--data", s.dir, "--listen", "127.0.0.1:0"), "damaged", ".log", "espalier salvage --data "+s.dir)
		ct.Says(t, run(t, 0, "salvage", "--data", s.dir), ".log", "store.damaged-1")
		s.start()
		ct.Equal(t, s.all("a").String(), "before gap(-1)")
	})
}

func flip(t *testing.T, dir, text string) {
	logs, err := filepath.Glob(filepath.Join(dir, "store", "*.log"))
	ct.Must(t, err)
	for _, log := range logs {
		content, err := os.ReadFile(log)
		ct.Must(t, err)
		if at := strings.Index(string(content), text); at >= 0 {
			content[at] ^= 1
			ct.Must(t, os.WriteFile(log, content, 0o600))
			return
		}
	}
	t.Fatalf("none of %q holds %q", logs, text)
}

func TestAtLeastOnce(t *testing.T) {
	t.Run("until acknowledged and not after, between kills", func(t *testing.T) {
		s := serve(t, t.TempDir())
		s.pull("a", everything, "")
		l := startLoad(t, s)
		var acknowledged sequences
		var unacknowledged, late dt.Lines
		l.advance()
		ackHalf := func() {
			for _, old := range late {
				s.ack("a", old)
			}
			lines := s.fetch("subscriptions/a", "max=60")
			ct.Equal(t, lines[:len(unacknowledged)].String(), unacknowledged.String())
			for _, line := range lines[:30] {
				acknowledged.follow(t, idOf(line))
			}
			s.ack("a", lines[29])
			unacknowledged, late = lines[30:], append(late, lines[10], lines[29])
		}
		ackHalf()
		l.crashes(ackHalf)
		for _, line := range s.all("a") {
			acknowledged.follow(t, idOf(line))
		}
		ct.Equal(t, acknowledged, l.sequences())
	})

	t.Run("a retry across a kill is stored once", func(t *testing.T) {
		const event = `{"@id":"1","@publisher":"p"}`
		s := serve(t, t.TempDir())
		s.pull("a", everything, "")
		s.do("POST", "/v1/events", event, `{"accepted":1}`)
		s.crash()
		s.do("POST", "/v1/events", event+`{"@id":"1","@publisher":"q"}`, `{"accepted":2,"duplicates":1}`)
		result, err := s.dial().Publish(t.Context(), ct.Events(t, event)...)
		ct.Must(t, err)
		ct.Equal(t, result, core.Result{Accepted: 1, Duplicates: 1})
		ct.Equal(t, s.all("a").String(), "1 1")
	})
}

func TestABackupUnderLoadRestoresAllThatWasAcknowledgedBeforeIt(t *testing.T) {
	s, file := serve(t, t.TempDir()), filepath.Join(t.TempDir(), "monday.backup")
	s.pull("a", everything, "")
	l := startLoad(t, s)
	l.advance()
	before := l.sequences()
	ct.Says(t, run(t, 0, "backup", "--url", s.url, file), `"bytes":`)
	l.stop()
	ct.Says(t, run(t, 1, "restore", "--data", s.dir, file), "cannot restore")

	s.dir = filepath.Join(t.TempDir(), "restored")
	run(t, 0, "restore", "--data", s.dir, file)
	s.crash()
	s.do("POST", "/v1/events", `{"@id":"new"}`)
	lines := s.all("a")
	ct.Equal(t, lines[len(lines)-2:].String(), "gap(-1) new")
	var restored sequences
	for _, line := range lines[:len(lines)-2] {
		restored.follow(t, idOf(line))
	}
	for p := range restored {
		ct.Equal(t, restored[p] >= before[p], true)
	}
}
