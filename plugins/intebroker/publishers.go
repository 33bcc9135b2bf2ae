package intebroker

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

// roster counts what is published under each name, and knows which sessions use the name now.
type roster struct {
	log *slog.Logger

	mu       sync.Mutex
	byName   map[string]*publisher
	sessions map[*core.Session][]*publisher
	warned   bool
}

type publisher struct {
	published, bytes int64
	last             time.Time
	sessions         map[*core.Session]struct{}
}

const mostPublishers = 10_000

func newRoster(log *slog.Logger) *roster {
	return &roster{log: log, byName: map[string]*publisher{}, sessions: map[*core.Session][]*publisher{}}
}

// entry cuts a long name short, since clients choose it.
func (r *roster) entry(name string) *publisher {
	if len(name) > longestName {
		name = strings.ToValidUTF8(name[:longestName], "") + "…"
	}
	p := r.byName[name]
	if p == nil {
		if len(r.byName) >= mostPublishers {
			r.forgetOldest()
		}
		p = &publisher{sessions: map[*core.Session]struct{}{}}
		r.byName[strings.Clone(name)] = p
	}
	return p
}

// forgetOldest drops a tenth at a time, so that an endless run of new names sorts seldom.
func (r *roster) forgetOldest() {
	names := slices.SortedFunc(maps.Keys(r.byName), func(a, b string) int { return r.byName[a].last.Compare(r.byName[b].last) })
	for _, name := range names[:len(names)/10] {
		clear(r.byName[name].sessions)
		delete(r.byName, name)
	}
	for session, used := range r.sessions {
		r.sessions[session] = slices.DeleteFunc(used, func(p *publisher) bool { return len(p.sessions) == 0 })
	}
	if !r.warned {
		r.warned = true
		r.log.Warn("too many named publishers: from now on those silent for longest are dropped from the list", "limit", mostPublishers)
	}
}

// meet notes the names under which a session publishes.
func (r *roster) meet(from *core.Session, events []*core.Event) {
	previous := ""
	for _, e := range events {
		if e.Publisher != "" && e.Publisher != previous {
			if previous = e.Publisher; r.connect(from, e.Publisher) {
				from.OnClose(func() { r.disconnect(from) })
			}
		}
	}
}

func (r *roster) connect(session *core.Session, name string) (newSession bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.entry(name)
	if _, known := p.sessions[session]; known {
		return false
	}
	used, met := r.sessions[session]
	p.sessions[session], r.sessions[session] = struct{}{}, append(used, p)
	return !met
}

func (r *roster) disconnect(session *core.Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.sessions[session] {
		delete(p.sessions, session)
	}
	delete(r.sessions, session)
}

func (r *roster) count(e *core.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.entry(e.Publisher)
	p.published, p.bytes, p.last = p.published+1, p.bytes+int64(e.Size()), e.Arrival().Time()
}

// list leaves out the names under which nothing has been accepted.
func (r *roster) list() []control.Publisher {
	list := []control.Publisher{}
	r.mu.Lock()
	for name, p := range r.byName {
		if p.published == 0 {
			continue
		}
		row := control.Publisher{Name: name, Published: p.published, Bytes: p.bytes, Last: p.last.UTC(), Connected: len(p.sessions) > 0}
		for session := range p.sessions {
			row.Address = max(row.Address, session.Client().Address) // the same one each time
		}
		list = append(list, row)
	}
	r.mu.Unlock()
	slices.SortFunc(list, func(a, b control.Publisher) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

func (r *roster) connected() (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.byName {
		if p.published > 0 && len(p.sessions) > 0 {
			count++
		}
	}
	return count
}
