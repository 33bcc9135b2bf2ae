package router

import (
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// journal is a mailbox that nobody acknowledges: it keeps what was delivered too, for a tunnel that resumes.
type journal struct {
	owner  string // empty if anonymous
	box    *mailbox.Box
	tunnel *Tunnel
	sent   core.Cursor // how far the last tunnel came
	stale  alarm
}

func noJournal(name string) error {
	return core.Errorf(core.CodeNotFound, "the journal %s does not exist, or has gone stale", core.Quote(name))
}

// mayUse says why somebody may not read, feed or remove a topic, if it is a journal and they may not.
func (r *Router) mayUse(who core.Principal, t *topic) error {
	if t == nil || t.journal == nil {
		return nil
	}
	return r.broker.CheckAccess(who, core.Access{Action: core.ActionConsume, Name: "journal" + t.name, Owner: t.journal.owner})
}

// mayFeed also keeps a user's routes out of an anonymous journal, where anybody could read what they carry.
// The JavaScript library knows this refusal by its words.
func (r *Router) mayFeed(who core.Principal, t *topic) error {
	if t.journal != nil && t.journal.owner == "" && who.Name != "" {
		return core.Errorf(core.CodeDenied, "the journal %s was opened without credentials; open another with yours", core.Quote(t.name))
	}
	return nil
}

func (r *Router) makeJournal(tx *core.Tx, t *topic, owner string) error {
	t.journal = &journal{owner: owner}
	if kept := r.mailboxes.Box(journalBox(t.name)); kept != nil {
		t.persistent = !kept.Stats().Options.Volatile
	}
	if err := r.openBox(tx, t); err != nil {
		return err
	}
	r.saveTopic(tx, t)
	r.stats.Journals++
	t.onRollback(tx, func() {
		if r.find(t.name) == t {
			r.endJournal(t)
			r.unlink(t)
		}
	})
	r.awaitTunnel(t)
	return nil
}

func journalBox(name string) string { return "knownow/journal" + name }

func (r *Router) openBox(tx *core.Tx, t *topic) error {
	options := mailbox.Options{Volatile: !t.persistent, MaxCount: int64(t.queue), MaxBytes: int64(r.settings.Load().Queue), MaxAge: r.patience(t)}
	box, err := r.mailboxes.Open(tx, journalBox(t.name), options)
	if err == nil {
		t.journal.box = box
	}
	return err
}

// patience is how long a journal keeps an event, and waits for a tunnel.
func (r *Router) patience(t *topic) time.Duration {
	settings := r.settings.Load()
	if t.life == nil {
		return settings.Reconnect
	}
	return min(max(*t.life, time.Second), settings.MaxReconnect)
}

// awaitTunnel lets a journal go stale unless a tunnel opens in time.
func (r *Router) awaitTunnel(t *topic) {
	r.set(&t.journal.stale, r.patience(t), func(tx *core.Tx) { r.remove(tx, t) })
}

func (r *Router) removeJournal(tx *core.Tx, t *topic) {
	t.journal.box.Remove(tx)
	r.endJournal(t)
	t.onRollback(tx, func() { r.stats.Journals++; r.awaitTunnel(t) })
}

func (r *Router) endJournal(t *topic) {
	r.stats.Journals--
	if t.journal.stale.stop(); t.journal.tunnel != nil {
		r.detach(t.journal.tunnel)
	}
}

// post puts an event that was published to a journal into its mailbox, if the publish goes through.
func (r *Router) post(tx *core.Tx, e *core.Event) (err error) {
	t := r.find(e.Topic)
	if t == nil {
		return noJournal(e.Topic)
	}
	if err := r.mayUse(e.Origin().Principal, t); err != nil {
		return err
	}
	if e, err = t.filter.pass(tx, nil, e); e == nil {
		return err
	}
	if wire.Header(e, wire.ID) == "" || wire.Header(e, wire.Time) == "" { // the broker fills in neither of one that it drops
		if e = e.Derive(); e.ID == "" {
			e.ID = r.NewID()
		}
		if e.Time.IsZero() {
			e.Time = tx.Now()
		}
	}
	tx.Then(func(tx *core.Tx) {
		_ = t.journal.box.Append(tx, core.Notification{Events: []*core.Event{e}}) // fails only if it has gone stale meanwhile
	})
	return nil
}
