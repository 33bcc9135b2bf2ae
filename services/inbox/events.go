package inbox

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Routes returns those of every collection. Listeners mount them.
func Routes(b *core.Broker) (routes []web.Route) {
	for _, c := range collections(b) {
		for pattern, handle := range map[[2]string]func(http.ResponseWriter, *http.Request, *core.Session, string) error{
			{http.MethodGet, "events"}: getEvents, {http.MethodPost, "ack"}: postAck, {http.MethodPost, "nack"}: postNack,
		} {
			routes = append(routes, web.Route{
				Pattern: pattern[0] + " /v1/" + c.Name + "/{name}/" + pattern[1],
				Handle: func(w http.ResponseWriter, r *http.Request, session *core.Session) error {
					return handle(w, r, session, c.Name+"/"+r.PathValue("name"))
				},
			})
		}
	}
	return routes
}

// fetch is what a request for events asks.
type fetch struct {
	most        int // zero if it does not say
	wait, lease time.Duration
	after       core.Cursor
	format      web.NotificationWriter
}

const (
	usualFetch = 1000
	usualLease = 1 // or the first worker would take everybody's work
	mostAtOnce = 1024
)

func parseFetch(r *http.Request, broker *core.Broker) (f fetch, err error) {
	query, err := web.Query(r, "max", "wait", "lease", "after", "lastEventId", "format")
	if err != nil {
		return f, err
	}
	if f.format, err = web.QueryFormat(query, broker); err != nil {
		return f, err
	}
	if query.Has("max") {
		if f.most, err = strconv.Atoi(query.Get("max")); err != nil || f.most < 1 {
			return f, core.Errorf(core.CodeBadValue, "max must be a whole number above zero, not %s", core.Quote(query.Get("max")))
		}
	}
	if f.wait, err = web.QueryDuration(query, "wait"); err != nil {
		return f, err
	}
	if f.lease, err = web.QueryDuration(query, "lease"); err != nil {
		return f, err
	}
	f.after = core.ParseCursor(cmp.Or(r.Header.Get("Last-Event-ID"), query.Get("lastEventId"), query.Get("after")))
	switch {
	case query.Has("lease") && f.lease == 0:
		return f, core.Errorf(core.CodeBadValue, "lease must be above zero")
	case f.lease > 0 && (web.WantsEvents(r) || f.after != core.Cursor{} || r.Method == http.MethodHead):
		return f, core.Errorf(core.CodeBadValue, "a lease is one GET of what no other worker has: it takes no cursor, and is not a stream of server-sent events")
	}
	return f, nil
}

func getEvents(w http.ResponseWriter, r *http.Request, session *core.Session, path string) error {
	f, err := parseFetch(r, session.Broker())
	if err != nil {
		return err
	}
	if f.lease > 0 {
		leased, err := Do(r.Context(), session, Request{Op: Lease, Path: path, Most: cmp.Or(f.most, usualLease), Duration: f.lease, Wait: f.wait})
		if err == nil {
			stream := web.OpenStream(w, r)
			f.send(stream, leased, false)
			_ = stream.Flush() // what a worker never gets comes again
		}
		return err
	}
	reading, err := Read(r.Context(), session, path, f.after)
	if err != nil {
		return err
	}
	defer reading.Close()
	if web.WantsEvents(r) {
		streamEvents(w, r, reading, f)
		return nil
	}
	return fetchEvents(w, r, reading, f)
}

func fetchEvents(w http.ResponseWriter, r *http.Request, reading *Reading, f fetch) error {
	left := cmp.Or(f.most, usualFetch)
	room := make([]core.Notification, 0, min(left, mostAtOnce))
	taken, err := reading.Take(r.Context(), room)
	if err == nil && len(taken) == 0 && f.wait > 0 {
		err = within(r.Context(), reading.visit.Session.Broker().Clock(), f.wait, func(ctx context.Context) (err error) {
			taken, err = reading.Receive(ctx, room)
			return err
		})
	}
	if err != nil {
		return err
	}
	stream := web.OpenStream(w, r)
	for len(taken) > 0 && stream.Err() == nil {
		f.send(stream, taken, false)
		if left -= len(taken); left == 0 {
			break
		}
		taken, _ = reading.Take(r.Context(), room[:0:min(left, cap(room))]) // the next fetch meets the error, and reports it
	}
	reading.Close()
	_ = stream.Flush()
	return nil
}

func streamEvents(w http.ResponseWriter, r *http.Request, reading *Reading, f fetch) {
	left := cmp.Or(f.most, math.MaxInt)
	stream, feed := web.OpenStream(w, r), NewFeed(reading)
	defer feed.Close()
	ready := make(chan struct{}, 1)
	feed.OnReady(func() {
		select {
		case ready <- struct{}{}:
		default:
		}
	})
	stream.Send("", web.AppendReady(nil, reading.ID()))
	room := make([]core.Notification, 0, 64)
	for left > 0 && stream.Err() == nil {
		taken, err := feed.Take(room[:0:min(left, cap(room))])
		if err == nil && len(taken) == 0 {
			err = stream.Await(ready)
		}
		if err != nil {
			stream.End(err)
			return
		}
		f.send(stream, taken, true)
		left -= len(taken)
		clear(taken)
	}
	_ = stream.Flush()
}

func (f fetch) send(stream *web.Stream, notifications []core.Notification, withIDs bool) {
	var line []byte
	for _, n := range notifications {
		id := ""
		if withIDs {
			id = n.Cursor.String()
		}
		line = f.format(line[:0], n)
		stream.Send(id, line)
	}
}
