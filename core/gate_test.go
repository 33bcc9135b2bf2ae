package core_test

import (
	"context"
	"errors"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

type gateFunc func(events []*core.Event) error

func (f gateFunc) Enter(_ context.Context, _ *core.Session, events []*core.Event) error {
	return f(events)
}

func TestAGateHoldsOnePublishWithoutHoldingTheBroker(t *testing.T) {
	waiting, verdict := make(chan struct{}), make(chan error)
	r := start(t, basics(service("gate", gateFunc(func(events []*core.Event) error {
		if events[0].ID != "held" {
			return nil
		}
		waiting <- struct{}{}
		return <-verdict
	}))))
	s := r.subscribe(`<all/>`)
	for _, answer := range []error{core.Errorf(core.CodeUnavailable, "shut"), nil} {
		outcome := make(chan error)
		go func() { outcome <- r.try("held") }()
		<-waiting
		r.publish("A")
		verdict <- answer
		equal(t, errors.Is(<-outcome, answer), true)
	}
	expect(t, s, "A A held")
	equal(t, r.metric("events_refused_total"), 1)
}

func TestOnForceRunsOnAWorkingBrokerBeforeAnyBackgroundWork(t *testing.T) {
	var restored *core.Subscription
	published := make(chan error)
	eager := core.Service{Name: "eager", New: func(s *core.Setup) (any, error) {
		s.Go(func(ctx context.Context) {
			_, err := s.Broker().Session(core.Client{}).Publish(ctx, events("A")...)
			published <- err
		})
		return 0, nil
	}}
	restoring := core.Service{Name: "restoring", New: func(s *core.Setup) (any, error) {
		s.OnForce(func(ctx context.Context) (err error) {
			restored, err = s.Broker().Session(core.Client{}).Subscribe(ctx, source(t, `<all/>`))
			return err
		})
		return 0, nil
	}}
	start(t, basics(eager, restoring))
	must(t, <-published)
	expect(t, restored, "A")
}
