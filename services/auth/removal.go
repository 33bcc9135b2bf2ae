package auth

import (
	"context"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

var errNoUser = core.Errorf(core.CodeDenied, "its owner is not in the passwd file")

// isRemoved reports whether a principal has a name for which nothing vouches.
func (s *service) isRemoved(p *policy, who core.Principal) bool {
	return who.Name != "" && !who.IsSelf() && !p.lists(who.Name) && len(s.authenticators()) == 0
}

// endOrphans ends the subscriptions that removed users have left filling mailboxes, which would otherwise look
// healthy and get next to nothing. Whatever keeps one then lists it with the reason.
func (a authorizer) endOrphans(ctx context.Context) {
	p, generation := a.policy.Load(), a.broker.Generation()
	if find(a.broker) != a.service || a.swept == (sweep{p, generation}) {
		return
	}
	a.swept = sweep{p, generation}
	orphans := slices.DeleteFunc(a.broker.Subscriptions(), func(s *core.Subscription) bool { return !a.isRemoved(p, s.Principal()) })
	if len(orphans) == 0 {
		return
	}
	err := a.broker.Update(ctx, func(tx *core.Tx) error {
		orphans = slices.DeleteFunc(orphans, func(s *core.Subscription) bool { return !s.HasSink(tx) }) // these end with their connections
		return nil
	})
	if err != nil {
		a.swept = sweep{}
		return
	}
	for _, s := range orphans {
		a.log.Warn("ending a subscription whose owner has been removed", "subscription", s.ID(), "user", s.Principal().Name)
		s.Session().End(errNoUser)
	}
	a.untold = append(a.untold, orphans...)
}

// tellOrphans keeps those whose notices could not be stored for another try.
func (a authorizer) tellOrphans(ctx context.Context) {
	if len(a.untold) == 0 {
		return
	}
	err := a.broker.Update(context.WithoutCancel(ctx), func(tx *core.Tx) error {
		for _, s := range a.untold {
			if s.Err() == nil { // it was detached from its session
				s.Remove(tx)
			}
			s.ReportGap(tx, core.UnknownCount, "the subscription has ended: "+errNoUser.Error())
		}
		return nil
	})
	if err == nil {
		a.untold = nil
	}
}

// sweep is what decides who is a user. Subscriptions are searched only when it has changed.
type sweep struct {
	policy     *policy
	generation uint64
}
