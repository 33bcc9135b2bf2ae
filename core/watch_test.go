package core_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

func TestAWatcherOfTheLogSeesEveryLevelWhileItRuns(t *testing.T) {
	var seen diary
	watcher := core.Service{Name: "watcher", New: func(s *core.Setup) (any, error) {
		s.WatchLog(func(slog.Record) { panic("careless") })
		s.WatchLog(func(record slog.Record) {
			line := record.Message
			record.Attrs(func(attr slog.Attr) bool { line += fmt.Sprint(" ", attr); return true })
			seen = append(seen, line)
		})
		return nil, nil
	}}
	var written strings.Builder
	b, err := core.Start(t.Context(), basics(watcher), core.Options{Logger: slog.New(slog.NewTextHandler(&written, nil))})
	must(t, err)
	defer b.Close(t.Context())
	s, err := b.Session(core.Client{Address: "there"}).Subscribe(t.Context(), source(t, `<all/>`))
	must(t, err)
	s.Close()
	b.Logger().With("a", 1).WithGroup("g").With("b", 2).Info("hello", "c", 3)
	equal(t, seen.take(), "configuration in force generation=1, subscribed subscription=s1 address=there, "+
		"unsubscribed subscription=s1 address=there, hello a=1 g.b=2 g.c=3")
	_, line, _ := strings.Cut(written.String(), " ")
	equal(t, line, "level=INFO msg=hello a=1 g.b=2 g.c=3\n")

	must(t, b.Apply(t.Context(), basics()))
	seen.take()
	b.Logger().Error("unseen")
	equal(t, seen.take(), "")
	equal(t, b.Logger().Enabled(t.Context(), slog.LevelDebug), false)
}

func TestAWatcherOfSubscriptionsHearsOfEachStartAndEndWhileItRuns(t *testing.T) {
	var seen diary
	watcher := core.Service{Name: "watcher", New: func(s *core.Setup) (any, error) {
		s.WatchSubscriptions(func(*core.Subscription, bool) { panic("careless") })
		s.WatchSubscriptions(func(sub *core.Subscription, inForce bool) { seen = append(seen, fmt.Sprint(sub.ID(), " ", inForce)) })
		return nil, nil
	}}
	standing, plan := source(t, `<all/>`), basics(watcher)
	standing.Name = "standing"
	plan.Standing = []core.Source{standing}
	b, err := core.Start(t.Context(), plan, core.Options{Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	defer b.Close(t.Context())
	session := b.Session(core.Client{})
	subscribe := func() *core.Subscription {
		s, err := session.Subscribe(t.Context(), source(t, `<all/>`))
		must(t, err)
		return s
	}
	must(t, b.CheckSubscription(source(t, `<all/>`)))
	first, _ := subscribe(), subscribe()
	first.Close()
	first.Close()
	session.Close()
	equal(t, seen.take(), "standing true, s1 true, s2 true, s1 false, s2 false")

	must(t, b.Apply(t.Context(), basics()))
	seen.take()
	session = b.Session(core.Client{})
	subscribe()
	equal(t, seen.take(), "")
}
