package promises

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

const publishers = 4

// load is publishers that each number their events from 1, with the id PUBLISHER:NUMBER. They send a batch again
// until it is acknowledged.
type load struct {
	t            *testing.T
	server       *server
	acknowledged [publishers]atomic.Int64
	duplicates   atomic.Int64
	stopping     atomic.Bool
	running      sync.WaitGroup
	random       *rand.Rand
}

func startLoad(t *testing.T, s *server) *load {
	l := &load{t: t, server: s, random: rand.New(rand.NewPCG(1, 2))}
	ctx := servetest.Context(t)
	for p := range publishers {
		client, random := s.dial(), rand.New(rand.NewPCG(uint64(p), 0))
		l.running.Go(func() {
			const mostEvents = 200_000
			for next := 1; !l.stopping.Load() && next < mostEvents; {
				var batch []*core.Event
				for range 1 + random.IntN(20) {
					batch = append(batch, &core.Event{Publisher: strconv.Itoa(p), ID: fmt.Sprint(p, ":", next), Body: make([]byte, random.IntN(300))})
					next++
				}
				if !l.insist(ctx, func() (core.Result, error) { return client.Publish(ctx, batch...) }, len(batch)) {
					return
				}
				l.acknowledged[p].Store(int64(next - 1))
			}
		})
	}
	t.Cleanup(l.stop)
	return l
}

func (l *load) insist(ctx context.Context, publish func() (core.Result, error), count int) bool {
	for ctx.Err() == nil {
		result, err := publish()
		if core.CodeOf(err) == core.CodeUnavailable {
			continue
		}
		if ctx.Err() == nil && (err != nil || result.Accepted != count) {
			l.t.Errorf("a publish of %d events: %+v, %v", count, result, err)
		}
		l.duplicates.Add(int64(result.Duplicates))
		return err == nil
	}
	return false
}

func (l *load) total() (events int) {
	for p := range l.acknowledged {
		events += int(l.acknowledged[p].Load())
	}
	return events
}

// advance returns once every publisher has got some way further.
func (l *load) advance() {
	l.t.Helper()
	for p := range l.acknowledged {
		goal := l.acknowledged[p].Load() + 20 + l.random.Int64N(200)
		servetest.Await(l.t, "the publishers to get on", func() bool { return l.acknowledged[p].Load() >= goal })
	}
}

// crashes kills the server several times while it is busy, and then lets the publishers finish their batches.
func (l *load) crashes(afterEach func()) {
	l.t.Helper()
	kills := 6
	if testing.Short() {
		kills = 2
	}
	for range kills {
		l.advance()
		l.server.crash()
		afterEach()
	}
	l.advance()
	l.stop()
	l.t.Logf("%d kills, %d events, %d of them retried and found stored", kills, l.total(), l.duplicates.Load())
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.running.Wait()
}

// sequences is how far a reader has come with each publisher.
type sequences [publishers]int64

func split(t *testing.T, id string) (publisher int, number int64) {
	before, after, _ := strings.Cut(id, ":")
	publisher, err := strconv.Atoi(before)
	ct.Must(t, err)
	number, err = strconv.ParseInt(after, 10, 64)
	ct.Must(t, err)
	return publisher, number
}

// follow fails unless the event is its publisher's very next.
func (s *sequences) follow(t *testing.T, id string) {
	t.Helper()
	p, number := split(t, id)
	if s[p]++; number != s[p] {
		t.Fatalf("got %s where %d:%d was due", id, p, s[p])
	}
}

func (l *load) sequences() (s sequences) {
	for p := range s {
		s[p] = l.acknowledged[p].Load()
	}
	return s
}
