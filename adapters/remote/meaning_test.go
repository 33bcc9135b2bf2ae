package remote_test

import (
	"slices"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/remote"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	coretest.TestDispatcher(t, remote.Dispatcher, "url", serve(t, "").address)
}

// Each driver of a link runs these cases in its own tests.
func TestSameMeaningOnTheDispatchersInTheProcess(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"content", "topic"} {
		t.Run(name, func(t *testing.T) {
			linktest.TestSameMeaning(t, func(t *testing.T, subscription string) linktest.Placement {
				n := linktest.Start(t, `<dispatcher use="`+name+`"/>`, known...)
				plan := n.Broker().Plan()
				plan.Uses = slices.Concat(plan.Uses[1:], core.Select(filter.Filter, push.Push).Uses) // the first pack has content
				ct.Must(t, n.Broker().Apply(t.Context(), plan))
				hasContent := slices.ContainsFunc(n.Broker().Components(), func(c core.Component) bool { return c.Declaration().Name == "content" })
				ct.Equal(t, hasContent, name == "content")
				return n.Place(subscription)
			})
		})
	}
}

func TestSameMeaningInEachPlacement(t *testing.T) {
	t.Parallel()
	for _, placement := range []string{remote.OnServer, remote.Split, remote.InClient} {
		t.Run(placement, func(t *testing.T) {
			linktest.TestSameMeaning(t, func(t *testing.T, subscription string) linktest.Placement {
				sv := serve(t, "")
				c := join(t, sv.entry(`placement="`+placement+`"`))
				s, runner := subscribe(t, c.api, subscription), c.Node
				if placement == remote.OnServer {
					runner = sv.Node
					ct.Equal(t, len(c.Broker().Subscriptions()), 0)
				}
				return linktest.Placement{
					Clock: runner.Clock,
					Publish: func(e *core.Event) {
						_, err := c.api.Publish(t.Context(), e)
						ct.Must(t, err)
					},
					Received: func() (got []core.Notification) {
						for range runner.Metric("notifications_total") {
							n, err := s.Next(servetest.Context(t))
							ct.Must(t, err)
							got = append(got, n)
						}
						return got
					},
				}
			})
		})
	}
}
