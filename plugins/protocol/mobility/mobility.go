// Package mobility has the protocols <moveOut> and <moveIn>, with which a client takes its subscriptions from
// one connection to another. From the move on, their notifications wait in mailboxes until they are acknowledged.
package mobility

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
	"github.com/espalier-pubsub/espalier/services/named"
)

// MoveOut is the protocol <moveOut>. It selects [MoveIn] too.
var MoveOut = core.Protocol{
	Tag:     "moveOut",
	Doc:     "Parks the session's subscriptions, and answers with a token for <moveIn>.",
	Example: `<moveOut expires="10m"/>`,
	Params:  core.Params{core.Duration("expires").Default("1h").Positive().Doc("How long the subscriptions are kept while no session has them and nobody reads them.")},
	Rules:   core.Rules{Brings: []core.Component{MoveIn}},
	Handle:  moveOut,
}

// MoveIn is the protocol <moveIn>.
var MoveIn = core.Protocol{
	Tag:     "moveIn",
	Doc:     "Gives the session the subscriptions that were parked under a token, and answers with the paths of their mailboxes.",
	Example: `<moveIn token="6QKJ2T7XW4ZB3NDL5YRAHC7VEM"/>`,
	Params:  core.Params{core.String("token").Required().Secret().Doc("What <moveOut> answered.")},
	Rules:   core.Rules{Brings: append(named.Rules().Brings, service)},
	Handle:  moveIn,
}

var service = core.Service{
	Name:    "mobility",
	Doc:     "Keeps the tokens of sessions that have moved out.",
	Example: `<service use="mobility" sessions="1000"/>`,
	Params:  core.Params{core.Int("sessions").Default("10000").Positive().Doc("How many tokens there may be.")},
	New: func(s *core.Setup) (any, error) {
		l := &lot{most: s.Int("sessions"), clock: s.Broker().Clock(), parkings: map[string]*parking{}}
		if running, ok := core.Find[*lot](s.Broker()); ok {
			s.OnStart(func(context.Context) error { l.takeOver(running); return nil })
		}
		return l, nil
	},
}

// lot is the sessions that have moved.
type lot struct {
	most  int
	clock core.Clock

	mu       sync.Mutex // held through a move, so that two with one token take turns
	parkings map[string]*parking
}

// parking is what a token stands for. It lasts until a later move, or until it is past its time and has no subscription left.
type parking struct {
	subscriptions []*core.Subscription
	until         time.Time
	holder        *core.Session
	releases      []func()
}

func (l *lot) takeOver(old *lot) {
	old.mu.Lock()
	defer old.mu.Unlock()
	for token, p := range old.parkings {
		own := *p
		l.parkings[token] = &own
	}
}

func (p *parking) inForce() []*core.Subscription {
	return slices.DeleteFunc(slices.Clone(p.subscriptions), func(s *core.Subscription) bool { return errors.Is(s.Err(), core.ErrClosed) })
}

func (l *lot) isOver(p *parking) bool {
	return len(p.inForce()) == 0 && (len(p.subscriptions) > 0 || !l.clock.Now().Before(p.until))
}

func (p *parking) release() {
	for _, release := range p.releases {
		release()
	}
	p.holder, p.releases = nil, nil
}

func find(r *core.Request) (*lot, *named.Registry, error) {
	registry, err := named.Find(r.Session)
	l, found := core.Find[*lot](r.Session.Broker())
	if err == nil && !found {
		err = core.Errorf(core.CodeMissingNeed, `the service "mobility" is not running`)
	}
	return l, registry, err
}

func moveOut(r *core.Request) (*core.Element, error) {
	l, registry, err := find(r)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.parkings) >= l.most {
		if maps.DeleteFunc(l.parkings, func(_ string, p *parking) bool { return l.isOver(p) }); len(l.parkings) >= l.most {
			return nil, core.Errorf(core.CodeOverflow, `%d sessions have moved out, which is the setting "sessions" of the service "mobility"`, l.most)
		}
	}
	p, own := &parking{until: l.clock.Now().Add(r.Duration("expires"))}, r.Session.Subscriptions()
	var refusals []*core.Element
	err = r.Session.Broker().Update(r.Context, func(tx *core.Tx) error {
		for _, sub := range own {
			if sub.Err() != nil { // closed meanwhile
				continue
			}
			if err := registry.Adopt(tx, sub, r.Duration("expires")); err != nil {
				refusals = append(refusals, core.NewElement("stayed", "subscription", sub.ID(), "reason", err.Error()))
			} else {
				p.subscriptions = append(p.subscriptions, sub)
			}
		}
		return nil
	})
	if len(p.subscriptions) == 0 && err != nil {
		return nil, err
	}
	// After a failed commit the subscriptions have moved all the same, and their mailboxes will say what was lost.
	for token, earlier := range l.parkings {
		if earlier.holder == r.Session {
			p.subscriptions = append(earlier.inForce(), p.subscriptions...)
			earlier.release()
			delete(l.parkings, token)
		}
	}
	token := rand.Text()
	l.parkings[token] = p
	return core.NewElement("movedOut", "token", token).Add(list(registry, p.subscriptions)...).Add(refusals...), nil
}

func list(registry *named.Registry, subscriptions []*core.Subscription) (elements []*core.Element) {
	for _, sub := range subscriptions {
		e := core.NewElement("subscription", "id", sub.ID())
		if registry.SessionMailbox(sub) != nil {
			e.Attrs = append(e.Attrs, core.Attr{Name: "mailbox", Value: inbox.Subscriptions + "/" + sub.ID()})
		}
		elements = append(elements, e)
	}
	return elements
}

var errMoved = core.Errorf(core.CodeClosed, "the subscription has moved to another session")

func moveIn(r *core.Request) (*core.Element, error) {
	l, registry, err := find(r)
	if err != nil {
		return nil, err
	}
	p, answer, err := l.claim(r, registry)
	if err == nil {
		r.Session.OnClose(func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			if p.holder == r.Session {
				p.release()
			}
		})
	}
	return answer, err
}

func (l *lot) claim(r *core.Request, registry *named.Registry) (*parking, *core.Element, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.parkings[r.String("token")]
	if p == nil || l.isOver(p) {
		return nil, nil, core.Errorf(core.CodeNotFound, "the token is unknown, has expired, was replaced by a later move, or is from before a restart")
	}
	claimed := parking{holder: r.Session}
	var expired []*core.Element
	for _, sub := range p.subscriptions {
		release, err := registry.Claim(r.Session, sub, errMoved)
		switch {
		case core.CodeOf(err) == core.CodeNotFound:
			expired = append(expired, core.NewElement("gone", "subscription", sub.ID()))
		case err != nil:
			claimed.release()
			return nil, nil, err
		default:
			claimed.subscriptions, claimed.releases = append(claimed.subscriptions, sub), append(claimed.releases, release)
		}
	}
	p.release()
	p.holder, p.releases = claimed.holder, claimed.releases
	return p, core.NewElement("movedIn").Add(list(registry, claimed.subscriptions)...).Add(expired...), nil
}
