package core

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// Apply puts another plan in force between two batches, or changes nothing and says why. Components whose
// parameters are the same carry on. Subscriptions keep the plug-ins that they were built from, so a
// replaced one serves only new subscriptions; one that is in use cannot be removed.
func (b *Broker) Apply(ctx context.Context, plan Plan) error {
	b.changing.Lock()
	defer b.changing.Unlock()
	select {
	case <-b.closing:
		return ErrClosed
	default:
	}
	old := b.current.Load()
	next, planErr := b.prepare(plan, old)
	standing, standingErr := b.compileStanding(next)
	defer releaseAll(standing)
	if err := errors.Join(planErr, standingErr); err != nil {
		return err
	}
	fresh, retired := without(next.instances, old.instances), without(old.instances, next.instances)
	if old.number > 0 {
		if err := refuseFixed(fresh, retired); err != nil {
			return err
		}
	}
	if err := b.startAndSwap(ctx, next, fresh, standing); err != nil {
		return errors.Join(err, stopAll(context.WithoutCancel(ctx), fresh))
	}
	b.log.Debug("configuration in force", "generation", next.number)
	for _, in := range fresh {
		in.take(ctx, in.onForce, b.log)
	}
	for _, in := range next.instances {
		in.take(context.WithoutCancel(ctx), in.onPlan, b.log)
	}
	for _, in := range fresh {
		in.launch(b.log)
	}
	if err := errors.Join(next.syncTransports(ctx), stopAll(ctx, retired)); err != nil {
		b.log.Warn("the new configuration is in force, with a fault", "error", err)
	}
	return nil
}

func without(all, some []*instance) []*instance {
	return slices.DeleteFunc(slices.Clone(all), func(in *instance) bool { return slices.Contains(some, in) })
}

func refuseFixed(fresh, retired []*instance) error {
	var problems []error
	var named []slot
	for _, in := range slices.Concat(fresh, retired) {
		if in.Rules.Fixed && !slices.Contains(named, in.slot()) {
			named = append(named, in.slot())
			var at Position
			if slices.Contains(fresh, in) {
				at = in.position()
			}
			problems = append(problems, at.Errorf(CodeConflict, "the %s cannot be added, changed or removed without a restart", in.Declaration))
		}
	}
	return errors.Join(problems...)
}

// compileStanding returns the plan's standing subscriptions: the running ones that are unchanged, and new ones.
func (b *Broker) compileStanding(g *generation) (map[string]*tree, error) {
	standing := map[string]*tree{}
	var problems []error
	for _, source := range g.plan.Standing {
		if _, taken := standing[source.Name]; taken || source.Name == "" {
			problems = append(problems, source.Root.Position.Errorf(CodeConflict, "a standing subscription needs a name of its own, not %s", Quote(source.Name)))
			continue
		}
		t, err := b.compile(g, source, new(Self()))
		if problems = append(problems, source.Root.Position.Locate(err)); err == nil && t.subscription.sink == nil {
			t.subscription.sink = b.logNotification
		}
		standing[source.Name] = t
	}
	for _, in := range g.instances {
		for _, source := range in.sources {
			t, err := b.compile(g, source, new(Self()))
			t.release()
			problems = append(problems, source.Root.Position.Locate(err))
		}
	}
	return standing, errors.Join(problems...)
}

func releaseAll(trees map[string]*tree) {
	for _, t := range trees {
		t.release()
	}
}

func (b *Broker) logNotification(_ *Tx, n Notification) {
	if n.Gap != 0 {
		b.log.Warn("gap", "subscription", n.Subscription, "lost", n.Gap, "reason", n.Reason)
		return
	}
	b.log.Info("notification", "subscription", n.Subscription, "events", Match{Events: n.Events}.IDs())
}

func (b *Broker) startAndSwap(ctx context.Context, next *generation, fresh []*instance, standing map[string]*tree) error {
	for _, in := range fresh {
		if err := in.start(ctx); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	kept := b.keptStanding(standing)
	problems := []error{b.refuseInUse(next, kept)}
	for name, t := range standing {
		if kept[name] == nil {
			problems = append(problems, b.refuseTaken(name), b.load(t.subscription, next.ledger, true))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	b.tick()
	for name, s := range b.standing {
		if kept[name] == nil {
			b.forget(s)
			b.end(s, ErrClosed)
		}
	}
	b.swap(next)
	for name, t := range standing {
		if kept[name] == nil {
			kept[name] = t.subscription
			b.attach(t)
		}
	}
	b.standing = kept
	b.finish()
	return nil
}

// keptStanding returns the running standing subscriptions that the new plan repeats.
func (b *Broker) keptStanding(standing map[string]*tree) map[string]*Subscription {
	kept := map[string]*Subscription{}
	for name, s := range b.standing {
		if t := standing[name]; t != nil && !s.ended && t.subscription.fingerprint == s.fingerprint {
			kept[name] = s
		}
	}
	return kept
}

func (b *Broker) refuseTaken(name string) error {
	if s := b.subscriptions[name]; s != nil && s != b.standing[name] {
		return nameTaken(name)
	}
	return nil
}

func (b *Broker) refuseInUse(next *generation, keptStanding map[string]*Subscription) error {
	users := map[string][]string{}
	for id, s := range b.subscriptions {
		if b.standing[id] == s && keptStanding[id] == nil {
			continue
		}
		for _, c := range s.uses.choices() {
			if next.lacks(c) {
				users[c.String()] = append(users[c.String()], id)
			}
		}
	}
	var problems []error
	for component, ids := range users {
		problems = append(problems, Errorf(CodeInUse, "the %s is in use by the subscriptions %s", component, listSome(ids)))
	}
	slices.SortFunc(problems, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(problems...)
}

// lacks reports whether a subscription built with c would be left with a tag or a service that is gone.
func (g *generation) lacks(c *choice) bool {
	if c.Kind.OwnsTag() {
		return g.tags[c.slot()] == nil
	}
	return !slices.Contains(g.instances, c.instance)
}

func listSome(names []string) string {
	const most = 20
	slices.Sort(names)
	if len(names) > most {
		return strings.Join(names[:most], ", ") + " and others"
	}
	return strings.Join(names, ", ")
}

func (b *Broker) swap(next *generation) {
	moved := !slices.Equal(b.gen.dispatchers, next.dispatchers)
	if moved {
		for _, s := range b.subscriptions {
			b.gen.unplace(s.leaves)
			next.place(s.leaves)
		}
	}
	b.gen = next
	b.current.Store(next)
}
