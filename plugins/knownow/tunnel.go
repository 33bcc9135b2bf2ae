package knownow

import (
	"bytes"
	"context"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/router"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/services/web"
)

func isTunnel(method string, form wire.Form) bool {
	to, given := form.Lookup(wire.To)
	return method == "add_journal" || method == "route" && (!given || strings.HasPrefix(to, "javascript:"))
}

var filler = bytes.Repeat([]byte(" "), 4095)

// tunnel streams a journal until either side has had enough. It returns an error only if nothing was sent.
func (x *exchange) tunnel() error {
	from, err := x.subject(x.form, wire.From)
	if err != nil {
		return err
	}
	if from.offHost {
		return core.Errorf(core.CodeBadValue, "the journal %s is not on this router, and a tunnel is not forwarded", core.Quote(from.name))
	}
	replay, err := router.ReadReplay(x.form)
	if err != nil {
		return err
	}
	if !x.streams.TryRLock() {
		return web.ErrShuttingDown
	}
	defer x.streams.RUnlock()
	tunnel, err := x.router.OpenTunnel(x.r.Context(), x.session, x.base(), from.name, x.form.Headers(), replay)
	if err != nil {
		return err
	}
	defer tunnel.Close()
	s := x.openStream()
	defer s.close()
	// A client that has gone ends the tunnel, and a tunnel that has ended does not wait for a stalled client.
	defer context.AfterFunc(x.r.Context(), tunnel.Interrupt)()
	defer context.AfterFunc(tunnel.Context(), s.hurry)()
	for count, err := s.relay(tunnel); err == nil; count, err = s.relay(tunnel) {
		tunnel.Sent()
		gather(count)
	}
	return nil
}

// gather lets the next write of a busy tunnel take many events, since a write costs more than routing one does.
// A quiet tunnel is not delayed, and neither is one that has fallen behind.
func gather(written int) {
	const busy, behind = 4, 256
	if written >= busy && written < behind {
		time.Sleep(time.Millisecond)
	} else {
		runtime.Gosched() // publishers that are ready go first
	}
}

// stream is the reply that a tunnel is written to.
type stream struct {
	w         http.ResponseWriter
	control   *http.ResponseController
	encode    encoder
	filler    []byte
	keepAlive time.Duration
	heartbeat *time.Timer
	hurried   atomic.Bool

	writing sync.Mutex // held for each write
	timing  sync.Mutex // held for each change of the deadline
	closed  bool       // changed under both
}

// openStream sends the head of the reply and the tunnel's status event.
func (x *exchange) openStream() *stream {
	flush, _ := strconv.Atoi(x.form.Get(wire.ResponseFlush)) // only a hint, and so never refused
	s := &stream{
		w: x.w, control: http.NewResponseController(x.w), encode: encoderOf(x.simple),
		filler: filler[:min(max(flush, 0), len(filler))], keepAlive: x.keepAlive,
	}
	header := x.w.Header()
	x.describeReply()
	if header["Cache-Control"], header["X-Accel-Buffering"] = noStore, []string{"no"}; x.r.ProtoMajor == 1 {
		header.Set("Transfer-Encoding", "identity") // real clients cannot read chunks
	}
	for _, h := range x.tunnelHeaders {
		header.Add(h.Name, h.Value)
	}
	opening := x.appendEvent(x.appendStart(nil, true), x.headersOf(x.form, success("")), []byte("watching the journal"))
	_ = s.write(append(opening, s.filler...)) // a client that has gone cancels its request
	s.writing.Lock()
	defer s.writing.Unlock()
	s.heartbeat = time.AfterFunc(s.keepAlive, s.beat)
	return s
}

func (s *stream) beat() {
	if s.write(filler[:1]) == nil {
		s.heartbeat.Reset(s.keepAlive)
	}
}

// relay waits for events, writes them, and returns how many there were.
func (s *stream) relay(tunnel *router.Tunnel) (count int, err error) {
	var buffer *[]byte
	var pending []byte
	var headers wire.Form
	err = tunnel.Receive(func(e *core.Event, extra wire.Form) (err error) {
		if count++; buffer == nil {
			buffer, headers = borrow(), make(wire.Form, 0, 12)
			pending = *buffer
		}
		if len(pending) > smallBuffer*3/4 {
			pending, err = *buffer, s.write(pending)
		}
		var payload []byte
		headers, payload = wire.AppendHeaders(headers[:0], e, extra)
		pending = s.encode(pending, headers, payload)
		return err
	})
	if buffer != nil {
		defer giveBack(buffer)
	}
	if err != nil {
		return 0, err
	}
	return count, s.write(append(pending, s.filler...))
}

func (s *stream) write(data []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed {
		return core.ErrClosed
	}
	s.allow(2 * s.keepAlive) // over HTTP/2 a deadline ends an idle stream too, so it must outlast a heartbeat
	if _, err := s.w.Write(data); err != nil {
		return err
	}
	return s.control.Flush()
}

// hurry shortens the write that is under way, and any later one.
func (s *stream) hurry() {
	s.hurried.Store(true)
	s.allow(farewell)
}

func (s *stream) allow(d time.Duration) {
	s.timing.Lock()
	defer s.timing.Unlock()
	if s.hurried.Load() {
		d = farewell
	}
	if !s.closed {
		_ = s.control.SetWriteDeadline(time.Now().Add(d)) // fails only on a closed connection
	}
}

func (s *stream) close() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.timing.Lock()
	defer s.timing.Unlock()
	s.closed = true
	s.heartbeat.Stop()
}
