package link

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// role is what makes a link a dispatcher or a bridge.
type role interface {
	// filters returns what the other broker should be asked for.
	filters() []string
	// topicOf returns our topic for a message's, or for that of the event which it carries.
	topicOf(remote string) (local string, ok bool)
	// remoteTopicOf is the reverse, for an event that has come in.
	remoteTopicOf(local string) string
	// admit publishes what has arrived, and returns once all of it is safe or refused for good. The tokens are
	// the messages' marks, if the connection carries those.
	admit(ctx context.Context, parcels []core.Parcel, carriesMarks bool) error
	// feeds reports whether what arrives may be for a subscription.
	feeds(s *core.Subscription) bool
}

// link keeps one connection to another broker.
type link struct {
	role       role
	name, kind string
	endpoint   Endpoint
	place      string // the same for links whose messages meet
	driver     Driver
	dial       Dial
	maxPayload int
	backoff    core.Backoff
	broker     *core.Broker
	log        *slog.Logger
	links      *registry
	counts     counts
	complaints throttle
	awaited    awaited
	waiting    func() int64  // how many notifications wait to go out; nil if none can
	retune     chan struct{} // signals that the role's filters have changed

	ctx         context.Context
	withService bool // it started with the service, and not at a change of the plan
	cancel      context.CancelFunc
	running     sync.WaitGroup
	outage      *core.Outage // belongs to the goroutine that keeps the connection

	mu      sync.Mutex
	current *connection
	state   state
	changed chan struct{} // closed at each change of current
}

// state is what people are told of a link.
type state struct {
	up    bool
	since time.Time
	fault error // why it is down; nil until the first attempt has ended
}

var linkParams = slices.Concat(endpointParams, core.Params{
	core.Duration("longestPause").Default("2s").Positive().Doc("The longest wait between two attempts to connect."),
	core.Size("maxPayload").Positive().Doc("The largest payload to send, for a broker that does not announce its limit."),
	core.String("principal").Doc("The user whose permissions apply to the link. Without one, what comes in is published anonymously."),
})

var linkRules = core.Rules{Needs: []string{"service:links"}, Brings: []core.Component{linksService}, Multiple: true}

// newLink sets up what both roles share. The name must not be that of another link.
func newLink(s *core.Setup, kind, name string, to Endpoint, driver Driver) (*link, error) {
	const firstPause = 50 * time.Millisecond
	dial, err := driver.New(s.Args, to)
	if err != nil {
		return nil, err
	}
	l := &link{
		name: name, kind: kind, endpoint: to, driver: driver, dial: dial, awaited: newAwaited(),
		backoff: core.Backoff{First: firstPause, Longest: s.Duration("longestPause")},
		broker:  s.Broker(), log: s.Logger().With("link", name),
		retune: make(chan struct{}, 1), changed: make(chan struct{}),
	}
	if !driver.Upstream {
		l.maxPayload = s.Int("maxPayload")
	}
	l.place = to.URL.String()
	if driver.Namespace != "" {
		l.place += " " + s.String(driver.Namespace)
	}
	l.links, _ = core.Find[*registry](s)
	l.declareMetrics(s)
	s.OnStart(func(context.Context) error {
		l.ctx, l.cancel = context.WithCancel(context.Background())
		l.state.since, l.withService = l.broker.Clock().Now(), l.broker.Generation() == 0
		return nil
	})
	s.OnStop(func(context.Context) error {
		l.stop()
		l.links.remove(l)
		return nil
	})
	return l, nil
}

// supplant stops a namesake from the last plan, with which the link would fight for a session and a mailbox.
func (l *link) supplant() {
	if earlier := l.links.replace(l); earlier != nil {
		earlier.stop()
		l.beginOutage("was set up anew")
	}
}

// start is for [core.Setup.Go], by when stored subscriptions are back in force: what a session has kept must
// not be taken and acknowledged before that.
func (l *link) start() {
	if l.endpoint.Receives && l.endpoint.Session == "" && l.withService {
		l.reportLoss("was not running", func(s *core.Subscription) bool { return s.Durable() && l.role.feeds(s) })
	}
	l.running.Go(l.keepConnected)
}

func (l *link) stop() {
	if l.cancel == nil {
		return
	}
	l.cancel()
	l.running.Wait()
	l.hangUp()
	l.endOutage()
}

func (l *link) keepConnected() {
	clock, backoff := l.broker.Clock(), l.backoff
	for {
		began := clock.Now()
		err := l.serve()
		l.hangUp()
		select {
		case <-l.ctx.Done():
			return
		case <-l.broker.Closing(): // the error cannot tell: an upstream service's may be ErrClosed too
			return
		default:
		}
		l.beginOutage("was down")
		if was := l.setState(false, err); was.up && clock.Now().Sub(began) >= backoff.Longest {
			backoff.Reset() // not for a broker that takes connections only to drop them
		}
		if !backoff.Wait(l.ctx, clock) {
			return
		}
	}
}

// serve connects if need be, and keeps the broker's filters right until the connection fails.
func (l *link) serve() (err error) {
	c, _ := l.connection()
	if c == nil {
		if c, err = l.connect(l.ctx); err != nil {
			return err
		}
	}
	if err := c.tune(); err != nil {
		return err
	}
	l.endOutage()
	l.counts.connections.add(1)
	l.setState(true, nil)
	for {
		select {
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		case <-l.retune:
			if err := c.tune(); isRefusal(err) {
				l.complain("the other broker refused a filter", err)
			}
		}
	}
}

func (l *link) connect(ctx context.Context) (*connection, error) {
	c := &connection{link: l, filters: map[string]bool{}, dialled: make(chan struct{})}
	c.ctx, c.fail = context.WithCancelCause(l.ctx)
	deadline := time.Now().Add(l.endpoint.Timeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var err error
	if c.conn, err = l.dial(ctx, c); err != nil {
		if !time.Now().Before(deadline) {
			err = l.silence() // clients report it in their own ways, such as by the socket that they closed
		}
		c.fail(err)
		return nil, fmt.Errorf("cannot connect to %s: %w", l.endpoint.URL, err)
	}
	c.marks = c.conn.CarriesMarks()
	close(c.dialled)
	l.setConnection(c)
	return c, nil
}

func (l *link) silence() error {
	return fmt.Errorf("the broker did not answer within the timeout of %s", l.endpoint.Timeout)
}

func (l *link) hangUp() {
	if c := l.setConnection(nil); c != nil {
		c.close()
		if l.endpoint.Session == "" {
			l.awaited.forget()
		}
	}
}

func (l *link) setConnection(c *connection) (was *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	was, l.current, l.changed = l.current, c, make(chan struct{})
	return was
}

// connection returns the present one, if it works, and a channel that is closed when there is another.
func (l *link) connection() (*connection, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil || l.current.ctx.Err() != nil {
		return nil, l.changed
	}
	return l.current, l.changed
}

func (l *link) status() state {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// setState logs each change, and each new reason for being down.
func (l *link) setState(up bool, fault error) (was state) {
	now := l.broker.Clock().Now()
	l.mu.Lock()
	if was = l.state; was.up != up {
		l.state.since = now
	}
	l.state.up, l.state.fault = up, fault
	l.mu.Unlock()
	if up {
		l.log.Info("the link is up", "url", l.endpoint.URL.String())
	} else if was.fault == nil || was.fault.Error() != fault.Error() {
		l.complain("the link is down, and will try again", fault)
	}
	return was
}

// patiently repeats an attempt for as long as it fails for the time being, as when the store is full.
func (l *link) patiently(ctx context.Context, attempt func() error) error {
	for backoff := l.backoff; ; {
		err := attempt()
		if core.CodeOf(err) != core.CodeUnavailable {
			return err
		}
		l.complain("what has arrived cannot be taken yet", err)
		if !backoff.Wait(ctx, l.broker.Clock()) {
			return context.Cause(ctx)
		}
	}
}

func (l *link) refuse(err error) {
	l.counts.refused.add(1)
	l.complain("a message from the other broker was refused", err)
}
