package standby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// follower is the service on a standby. It keeps the copy.
type follower struct {
	settings
	broker *core.Broker
	log    *slog.Logger
	term   *term
	copies *core.Counter

	mu      sync.Mutex
	lineage lineage // of the copy
	master  string
	state   string
	fault   error
	meter   lagMeter
}

func newFollower(s *core.Setup) (any, error) {
	settings, err := readSettings(s)
	f := &follower{settings: settings, broker: s.Broker(), log: s.Logger(), state: stateSeeking}
	s.OnStart(f.start)
	s.Go(f.run)
	s.Gauge(linksGauge, linksHelp, func() float64 {
		if f.link().State == stateFollowing {
			return 1
		}
		return 0
	})
	s.Gauge(lagGauge, lagHelp, func() float64 { return f.link().lagOrInfinity() })
	s.Gauge(behindGauge, behindHelp, func() float64 { return float64(f.link().Behind) })
	f.copies = s.Counter("standby_copies_total", "Whole copies of the master's store that the standby has taken.")
	return f, err
}

func (f *follower) start(ctx context.Context) (err error) {
	if f.term, err = termOf(ctx); err != nil {
		return err
	}
	if f.lineage, err = readLineage(f.term.copy.Store()); err != nil || f.partner.discovery == nil {
		return err
	}
	return f.partner.discovery.SetRole(Standby)
}

func (f *follower) locked(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *follower) status() (status Status) {
	f.locked(func() {
		status = f.lineage.status(Standby, f.broker.Node())
		status.Master = &Link{Address: f.master, State: f.state, Behind: f.meter.behind(), Lag: lagSince(f.meter.complete)}
		if f.fault != nil {
			status.Master.Fault = f.fault.Error()
		}
	})
	return status
}

func (f *follower) link() Link { return *f.status().Master }

func (f *follower) run(ctx context.Context) {
	retry := core.Backoff{First: f.partner.beat() / 4, Longest: 2 * f.partner.beat()}
	for said := ""; ; {
		at, err := f.seek(ctx)
		if err == nil {
			said, err = "", f.follow(ctx, at)
		}
		if ctx.Err() != nil {
			return
		}
		f.locked(func() { f.state, f.fault = stateSeeking, err })
		if err.Error() != said {
			said = err.Error()
			f.log.Warn("not following a master; trying again", "reason", err, "lag", f.link().DescribeLag())
		}
		if !retry.Wait(ctx, f.broker.Clock()) {
			return
		}
	}
}

// seek returns the URL of the latest master that the copy may follow.
func (f *follower) seek(ctx context.Context) (string, error) {
	masters, err := f.partner.survey(ctx, true)
	slices.SortFunc(masters, func(a, b other) int { return cmp.Compare(b.Term, a.Term) })
	for _, m := range masters {
		objection := f.object(m.url, m.lineage())
		if objection == nil {
			return m.url, nil
		}
		err = errors.Join(err, objection)
	}
	return "", cmp.Or(err, fmt.Errorf("no master answers at %s", f.partner))
}

// object says why a master must not replace the copy.
func (f *follower) object(at string, master lineage) error {
	switch own := f.status().lineage(); {
	case own.mayFollow(master):
		return nil
	case own.supersedes(master):
		return fmt.Errorf("%s is a former master, of term %d, and the copy is of term %d", at, master.Term, own.Term)
	}
	return fmt.Errorf("%s has other data than that of which this is a copy, as after a wipe or a restore; the copy is kept: "+
		"promote this server, or move its data directory away to follow that one", at)
}

// follow takes a new copy and keeps it up, and returns why it has stopped.
func (f *follower) follow(ctx context.Context, at string) (err error) {
	ctx, stop := context.WithCancelCause(ctx)
	var reporting sync.WaitGroup
	defer func() {
		err = cmp.Or(context.Cause(ctx), err)
		stop(nil)
		reporting.Wait()
	}()
	timeout := f.partner.timeout
	alarm := time.AfterFunc(timeout, func() { stop(fmt.Errorf("the master has been silent for %s", timeout)) })
	defer alarm.Stop()
	asked := time.Now()
	body, err := f.partner.open(ctx, http.MethodGet, at, feedPath+"?beat="+f.partner.beat().String())
	if err != nil {
		return err
	}
	defer body.Close()
	in := newReceiver(watched{body, alarm, timeout})
	greeting, err := in.next()
	if err == nil && greeting.Format != feedFormat {
		err = core.Errorf(store.CodeFormat, "the master's feed has format %d, and this version of Espalier reads format %d", greeting.Format, feedFormat)
	}
	if err = cmp.Or(err, f.object(at, greeting.Lineage)); err != nil {
		return err
	}
	f.locked(func() { f.master, f.state, f.fault = at, stateCopying, nil; f.meter.restart(asked) })
	f.log.Info("taking a copy of the master's store", "master", at, "term", greeting.Lineage.Term)
	reporting.Go(func() { f.report(ctx, at, greeting.Feed) })
	if err := f.term.copy.Replace(in); err != nil {
		return err
	}
	f.copies.Add(1)
	f.locked(func() { f.lineage, f.state = greeting.Lineage, stateFollowing; f.meter.advance(0) })
	f.log.Info("following the master", "master", at, "lag", f.link().DescribeLag())
	for {
		changes, ended := in.changes()
		if err := cmp.Or(f.apply(changes), ended); err != nil {
			return err
		}
	}
}

// apply makes one commit of whole commits, so the copy is always as the master's store once was.
func (f *follower) apply(changes []store.Change) error {
	var writes []core.Write
	var commits int64
	for _, c := range changes {
		if len(c.Writes) > 0 {
			writes, commits = append(writes, c.Writes...), commits+1
		}
	}
	copied := f.term.copy.Store()
	if err := copied.Commit(writes); err != nil {
		return err
	}
	for _, c := range changes {
		if c.Reclaimed > 0 {
			copied.Reclaim(c.From, c.To, c.Reclaimed)
		}
	}
	f.locked(func() { f.meter.advance(commits) })
	return nil
}
