package standby

import (
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/web"
)

// feedFormat counts changes to frame that an earlier standby would misread.
const feedFormat = 1

// frame is a part of a feed, in gob. A feed is a greeting, the parts of a backup, a frame that says that it is
// whole, and then changes. An empty frame shows that the master is alive.
type frame struct {
	Format  int
	Feed    string // names the feed in reports of progress
	Lineage lineage

	Backup []byte
	Whole  bool

	Changes []store.Change
	End     string // why the master sends no more
}

// progress is the master's answer to a standby's report.
type progress struct {
	Commits int64 `json:"commits"` // since the feed's backup
}

// feed is the master's end of one standby. The master's lock guards what changes.
type feed struct {
	address string
	tap     *store.Tap

	heard    time.Time
	applied  int64     // commits; negative until the backup is in place
	complete time.Time // the standby has all that was stored before it
}

func (f *feed) link() Link {
	l := Link{Address: f.address, State: stateFollowing, Behind: f.tap.Commits() - max(f.applied, 0), Lag: lagSince(f.complete)}
	if f.applied < 0 {
		l.State = stateCopying
	}
	return l
}

const mostFeeds = 8

func (m *master) serveFeed(w http.ResponseWriter, r *http.Request, _ *core.Session) error {
	query, err := web.Query(r, "beat")
	if err != nil {
		return err
	}
	beat, err := time.ParseDuration(query.Get("beat"))
	if err != nil || beat < time.Millisecond || r.Method != http.MethodGet {
		return core.Errorf(core.CodeBadValue, "a feed is asked for with GET and a beat of at least 1ms, such as ?beat=1s")
	}
	id, f := rand.Text(), &feed{address: r.RemoteAddr, heard: time.Now(), applied: -1}
	if f.tap, err = store.NewTap(m.store, m.buffer); err != nil {
		return err
	}
	defer f.tap.Close()
	if err := m.enrol(id, f); err != nil {
		return err
	}
	defer m.dismiss(id)
	m.log.Info("a standby takes a copy", "standby", f.address)
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Cache-Control", "no-store, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
	out := sender{gob.NewEncoder(w), http.NewResponseController(w)}
	if err = out.send(frame{Format: feedFormat, Feed: id, Lineage: m.lineage}); err == nil {
		err = f.tap.Backup(out)
	}
	if err == nil {
		err = out.send(frame{Whole: true})
	}
	if err == nil {
		err = m.sendChanges(r.Context(), f, out, beat)
	}
	if core.CodeOf(err) == core.CodeOverflow {
		err = core.Errorf(core.CodeOverflow, `the standby fell behind: %w (the master's setting "buffer")`, err)
	}
	_ = out.send(frame{End: err.Error()}) // the standby may be gone
	if !errors.Is(err, web.ErrShuttingDown) {
		m.log.Warn("a standby no longer follows", "standby", f.address, "reason", err)
	}
	return nil
}

func (m *master) enrol(id string, f *feed) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.feeds) == mostFeeds {
		return core.Errorf(core.CodeOverflow, "the master has %d standbys already", mostFeeds)
	}
	m.feeds[id] = f
	return nil
}

func (m *master) dismiss(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.feeds, id)
}

// sendChanges returns why it has stopped.
func (m *master) sendChanges(ctx context.Context, f *feed, out sender, beat time.Duration) error {
	beats := time.NewTicker(beat)
	defer beats.Stop()
	for {
		select {
		case <-ctx.Done():
			return errors.New("its connection has ended")
		case <-m.broker.Closing():
			return sendLast(ctx, f.tap, out)
		case <-f.tap.Ready():
		case <-beats.C:
			if silence := m.silence(f); silence > max(m.partner.timeout, 10*beat) {
				return core.Errorf(core.CodeUnavailable, "the standby has been silent for %s", silence.Round(time.Second))
			}
		}
		changes, err := f.tap.Take()
		if err == nil {
			err = out.send(frame{Changes: changes})
		}
		if err != nil {
			return err
		}
	}
}

func (m *master) silence(f *feed) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(f.heard)
}

// sendLast sends what a closing broker still commits, until that has been nothing for a moment.
func sendLast(ctx context.Context, tap *store.Tap, out sender) error {
	const quiet = 100 * time.Millisecond
	for core.Sleep(ctx, core.SystemClock(), quiet) {
		changes, err := tap.Drain()
		if err == nil && len(changes) == 0 {
			break
		}
		if err == nil {
			err = out.send(frame{Changes: changes})
		}
		if err != nil {
			return err
		}
	}
	return web.ErrShuttingDown
}

type sender struct {
	encoder *gob.Encoder
	control *http.ResponseController
}

func (s sender) send(f frame) error {
	if err := s.encoder.Encode(f); err != nil {
		return err
	}
	return s.control.Flush()
}

// Write sends a part of the backup.
func (s sender) Write(part []byte) (int, error) { return len(part), s.send(frame{Backup: part}) }

func (m *master) noteProgress(w http.ResponseWriter, r *http.Request, _ *core.Session) error {
	query, err := web.Query(r, "feed", "applied", "lag")
	if err != nil {
		return err
	}
	applied, err := strconv.ParseInt(query.Get("applied"), 10, 64)
	var complete time.Time
	if err == nil && query.Has("lag") {
		var lag time.Duration
		lag, err = time.ParseDuration(query.Get("lag"))
		complete = time.Now().Add(-lag)
	}
	if err != nil {
		return core.Errorf(core.CodeBadValue, "applied must be a number and lag a duration: %w", err)
	}
	m.mu.Lock()
	f := m.feeds[query.Get("feed")]
	if f != nil {
		f.heard, f.applied, f.complete = time.Now(), applied, complete
	}
	m.mu.Unlock()
	if f == nil {
		return core.Errorf(core.CodeConflict, "there is no feed %s", core.Quote(query.Get("feed")))
	}
	return web.ReplyJSON(w, progress{f.tap.Commits()})
}
