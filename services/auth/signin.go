package auth

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/auth/internal/accessfile"
)

var (
	errWrongPassword = core.Errorf(core.CodeUnauthenticated, "the user or the password is wrong")
	errWrongToken    = core.Errorf(core.CodeUnauthenticated, "the token is unknown or has expired")
	errNotAccepted   = core.Errorf(core.CodeUnauthenticated, "the credentials were not accepted")
	errLapsed        = core.Errorf(core.CodeUnauthenticated, "the credentials of this connection are no longer valid")
)

// proof is why a session is believed to be somebody's. One of holds and credentials is set.
type proof struct {
	who         core.Principal
	holds       func(p *policy, now time.Time) bool // if the files vouched
	credentials *Credentials                        // if an [Authenticator] did
}

// signIns are the open sessions that are not anonymous.
type signIns struct {
	mu     sync.Mutex
	proofs map[*core.Session]*proof
}

// signIn leaves the session anonymous if there are no credentials, and fails if they are wrong.
func (s *service) signIn(ctx context.Context, session *core.Session, c Credentials) error {
	p, err := s.askOutsiders(ctx, c)
	if p == nil && err == nil {
		p, err = s.askFiles(ctx, c)
	}
	if err != nil {
		s.refused.Add(1)
		// Not the name that was tried: people type passwords there.
		s.log.Debug("credentials refused", "address", c.Address, "error", err)
		return err
	}
	if p == nil {
		return nil
	}
	return s.signIns.add(session, p)
}

func (s *service) askFiles(ctx context.Context, c Credentials) (*proof, error) {
	files, now := s.policy.Load(), s.broker.Clock().Now()
	switch {
	case c.Token != "":
		digest := accessfile.DigestOf(c.Token)
		user := files.tokens[digest].User
		p := proofOf(user, func(p *policy, now time.Time) bool {
			token, known := p.tokens[digest]
			return known && token.User == user && p.lists(user) && (token.Expires.IsZero() || now.Before(token.Expires))
		})
		if !p.holds(files, now) {
			return nil, errWrongToken
		}
		return p, nil
	case c.User != "":
		user := c.User
		hash, listed := files.users[user]
		if !listed {
			hash = accessfile.Locked
		}
		if err := s.passwords.check(ctx, c, hash); err != nil {
			return nil, err
		}
		return proofOf(user, func(p *policy, _ time.Time) bool { current, listed := p.users[user]; return listed && current == hash }), nil
	case c.Certificate != nil:
		user, expires := c.Certificate.Subject.CommonName, c.Certificate.NotAfter
		p := proofOf(user, func(p *policy, now time.Time) bool { return p.lists(user) && !now.After(expires) })
		if accessfile.CheckName(user) == nil && p.holds(files, now) {
			return p, nil
		}
	}
	return nil, nil
}

func proofOf(user string, holds func(*policy, time.Time) bool) *proof {
	return &proof{who: core.Principal{Name: user}, holds: holds}
}

// outsiders are the authenticators of one generation.
type outsiders struct {
	generation uint64
	all        []Authenticator
}

func (s *service) authenticators() []Authenticator {
	generation, known := s.broker.Generation(), s.outsiders.Load()
	if known == nil || known.generation != generation {
		known = &outsiders{generation, core.FindAll[Authenticator](s.broker)}
		s.outsiders.Store(known)
	}
	return known.all
}

// askOutsiders drops the texts of their errors, which may repeat what the client sent.
func (s *service) askOutsiders(ctx context.Context, c Credentials) (*proof, error) {
	for _, outsider := range s.authenticators() {
		who, err := outsider.Authenticate(ctx, c)
		switch {
		case core.CodeOf(err) == core.CodeUnavailable:
			return nil, core.Errorf(core.CodeUnavailable, "credentials cannot be checked now")
		case err != nil, strings.HasPrefix(who.Name, ":"): // as that of core.Self begins
			return nil, errNotAccepted
		case who.Name != "":
			kept := c
			return &proof{who: who, credentials: &kept}, nil
		}
	}
	return nil, nil
}

// add refuses a change of user: subscriptions keep their principal, and would outlive its credentials.
func (in *signIns) add(session *core.Session, p *proof) error {
	in.mu.Lock()
	if name := session.Client().Principal.Name; name != "" && name != p.who.Name {
		in.mu.Unlock()
		return core.Errorf(core.CodeConflict, "this connection is that of %s; open another for another user", core.Quote(name))
	}
	if in.proofs == nil {
		in.proofs = map[*core.Session]*proof{}
	}
	first := in.proofs[session] == nil
	in.proofs[session] = p
	session.SetPrincipal(p.who)
	in.mu.Unlock()
	if first {
		session.OnClose(func() {
			in.mu.Lock()
			defer in.mu.Unlock()
			delete(in.proofs, session)
		})
	}
	return nil
}

// endIf ends the sessions whose proofs have lapsed.
func (s *service) endIf(lapsed func(*proof) bool) {
	if find(s.broker) != s { // its successor knows better
		return
	}
	s.signIns.mu.Lock()
	proofs := maps.Clone(s.signIns.proofs)
	s.signIns.mu.Unlock()
	for session, p := range proofs {
		if lapsed(p) {
			s.log.Info("ending a connection whose credentials are no longer valid", "user", p.who.Name, "address", session.Client().Address)
			session.End(errLapsed)
		}
	}
}

func (s *service) endLapsed(context.Context) {
	s.endIf(func(p *proof) bool { return p.holds != nil && !p.holds(s.policy.Load(), s.broker.Clock().Now()) })
}

// askOutsidersAgain also ends a session whose groups have changed, so that it comes back with the new ones.
func (s *service) askOutsidersAgain(ctx context.Context) {
	s.endIf(func(p *proof) bool {
		if p.credentials == nil {
			return false
		}
		again, err := s.askOutsiders(ctx, *p.credentials)
		if ctx.Err() != nil || core.CodeOf(err) == core.CodeUnavailable {
			return false
		}
		return again == nil || again.who.Name != p.who.Name || !slices.Equal(slices.Sorted(slices.Values(again.who.Groups)), slices.Sorted(slices.Values(p.who.Groups)))
	})
}
