package peers

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

const (
	mostFlights    = 4 // parts of one stream that may be unacknowledged
	mostEntries    = 1024
	partBytes      = 1 << 20 // past which a part takes no more entries
	frameBytes     = 4 << 20 // past which a frame takes no more parts
	entryBytes     = 256     // more than an entry takes, even one that a relay turns into a loss
	leastPatience  = time.Second
	mostPatience   = 30 * time.Second
	checksInterval = 100 * time.Millisecond
)

// stream is the sending of one node's mailbox, for as long as the node is within reach.
type stream struct {
	box      *mailbox.Box
	reader   *mailbox.Reader
	epoch    string
	held     []mailbox.Item // taken, and not acknowledged
	sent     int            // of those
	flights  []uint64       // the last position of each part that is on its way
	greeted  bool           // the node has answered under this epoch
	topology uint64
	patience time.Duration
	deadline time.Time
}

// send serves all streams from one goroutine, so that their parts can share a frame and its events.
func (m *mesh) send() {
	streams := map[*node]*stream{}
	defer func() {
		for _, s := range streams {
			s.reader.Close()
		}
	}()
	var alarm <-chan time.Time
	for m.toSend.await(m.ctx, alarm) {
		if alarm = nil; m.sendRound(streams) {
			alarm = time.After(checksInterval)
		}
	}
}

// sendRound reports whether any stream is unfinished.
func (m *mesh) sendRound(streams map[*node]*stream) (unfinished bool) {
	// Under the broker's lock, a commit that gave the signal has also reached the mailboxes.
	var committed uint64
	if m.broker.Update(m.ctx, func(*core.Tx) error { committed = m.audience.committed; return nil }) != nil {
		return false
	}
	for n, s := range streams {
		if n.away.Load() || n.box.Load() != s.box {
			s.reader.Close()
			delete(streams, n)
		}
	}
	load := loader{mesh: m}
	for _, n := range m.allNodes() {
		s, err := m.resume(n, streams)
		if err == nil && s != nil {
			err = s.fill(n, &load, committed)
		}
		if err != nil && n.ctx.Err() == nil && !errors.Is(err, core.ErrClosed) {
			m.warn("what waits for a peer cannot be read", fmt.Errorf("for %s: %w", core.Quote(m.nameOf(n)), err))
		}
		unfinished = unfinished || err != nil || s != nil && len(s.flights) > 0
	}
	load.flush()
	return unfinished
}

// resume returns a node's stream as its acknowledgements leave it, or nil if nothing can be sent.
func (m *mesh) resume(n *node, streams map[*node]*stream) (*stream, error) {
	m.mu.Lock()
	via, acked, topology := n.via, n.acked, m.topology
	m.mu.Unlock()
	s, box := streams[n], n.box.Load()
	if via == nil || box == nil {
		return nil, nil
	}
	if s == nil {
		s = &stream{box: box, epoch: box.Stats().Newest.Epoch, patience: leastPatience}
		after := acked
		if after.Epoch != s.epoch {
			after = core.Cursor{}
		}
		var err error
		if s.reader, err = box.Read(after); err != nil {
			return nil, err
		}
		streams[n] = s
	}
	if acked.Epoch == s.epoch {
		s.advance(acked.Position)
	}
	switch late := len(s.flights) > 0 && time.Now().After(s.deadline); {
	case s.topology != topology:
		s.sent, s.flights, s.topology = 0, nil, topology
	case late && !via.isBusy():
		s.sent, s.flights, s.patience = 0, nil, min(2*s.patience, mostPatience)
	}
	return s, nil
}

func (s *stream) advance(through uint64) {
	count, flying := 0, len(s.flights)
	for count < len(s.held) && s.held[count].Cursor.Position <= through {
		count++
	}
	s.held, s.sent, s.greeted = slices.Delete(s.held, 0, count), max(s.sent-count, 0), true
	if s.flights = slices.DeleteFunc(s.flights, func(last uint64) bool { return last <= through }); len(s.flights) < flying {
		s.deadline = time.Now().Add(s.patience)
		s.patience = max(s.patience-s.patience/8, leastPatience)
	}
}

// fill loads the stream's next part. An event whose commit came during the round waits for the next, or it would
// travel apart for the streams that were read before.
func (s *stream) fill(n *node, load *loader, committed uint64) error {
	if len(s.flights) >= mostFlights {
		return nil
	}
	if s.sent == len(s.held) {
		items, err := s.reader.Take(n.ctx, mostEntries)
		if err != nil {
			return err
		}
		s.held = append(s.held, items...)
		load.countDropped(n, items)
	}
	p := part{To: n.id, Epoch: s.epoch}
	if s.sent > 0 {
		p.After = s.held[s.sent-1].Cursor.Position
	}
	for size := 0; s.sent < len(s.held) && size < partBytes; s.sent++ {
		item := s.held[s.sent]
		if item.Gap == 0 && item.Events[0].Arrival().Step > committed && item.Events[0].Origin().Node == load.broker.Node() {
			break
		}
		e, bytes := load.entryOf(item)
		p.Entries, p.Through, size = append(p.Entries, e), e.At, size+bytes
	}
	// An empty part tells a node of the epoch, and so whether it has been forgotten.
	if len(p.Entries) == 0 && (s.greeted || len(s.flights) > 0) {
		return nil
	}
	if len(s.flights) == 0 {
		s.deadline = time.Now().Add(s.patience)
	}
	s.flights = append(s.flights, p.Through)
	load.add(p)
	load.toSend.raise() // there may be more
	return nil
}

// noteAck ignores a cursor that the mailbox never gave out.
func (m *mesh) noteAck(from string, through core.Cursor) {
	n := m.node(from)
	if n == nil || n.box.Load() == nil {
		return
	}
	if newest := n.box.Load().Stats().Newest; through.Epoch != newest.Epoch || through.Position > newest.Position+1 {
		return
	}
	m.mu.Lock()
	if n.acked.Epoch != through.Epoch || through.Position > n.acked.Position {
		n.acked = through
	}
	m.mu.Unlock()
	m.toSend.raise()
	m.toSettle.raise()
}

// settle acknowledges in the mailboxes what their nodes have, so that sending does not wait for the disk.
func (m *mesh) settle() {
	var alarm <-chan time.Time
	for settled := map[*node]core.Cursor{}; m.toSettle.await(m.ctx, alarm); {
		before := settled
		settled, alarm = map[*node]core.Cursor{}, nil
		for _, n := range m.allNodes() {
			m.mu.Lock()
			acked := n.acked
			m.mu.Unlock()
			if box := n.box.Load(); box != nil && acked.Position > 0 && acked != before[n] && box.Ack(n.ctx, acked) != nil {
				alarm = time.After(time.Second) // the store says why it takes no commits
				continue
			}
			settled[n] = acked
		}
	}
}
