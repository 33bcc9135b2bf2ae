package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

const kindBridge = "bridge"

var bridgeParams = core.Params{
	core.Choice("direction", "in", "out", "both").Required().Doc("Whether events come in from the other broker, go out to it, or both."),
	core.String("remote").Doc("What crosses, as a filter in the other broker's own language. Without it, everything does."),
	core.String("local").Doc("The topic here that the start of remote, up to its first wildcard, stands for. Without it, topics keep their names."),
	core.Part("subscription").Holding(core.Anything).Doc("Lets only the events that it selects cross."),
	core.String("name").Doc("Names the bridge and its mailbox. Without it, the name is made of the address, direction and remote."),
	core.Choice("format", formatAuto, formatJSON, formatXML, formatRaw).Default(formatAuto).
		Doc("How events go out: raw is the body alone; auto is JSON, but raw for what came raw, and XML for an event whose meaning JSON would change."),
	core.String("session").Doc("The name under which the other broker should keep messages while the bridge is away, if it can."),
	core.Bool("volatile").Default("false").Doc("Keeps what waits to go out in memory, rather than in the store."),
	core.Size("maxBytes").Positive().Doc("How much may wait to go out before the oldest is dropped."),
	core.Duration("maxAge").Positive().Doc("How long an event may wait to go out before it is dropped."),
	core.String("deadLetter").Doc("The queue for events that the other broker refuses for good. Without it they are dropped."),
	core.Int("maxDeliveries").Default("5").Positive().Doc("With deadLetter, how often an event that is sent alone may cost the connection before it counts as refused."),
}

// Bridge returns the service "bridge", in which the scheme of the URL chooses among the drivers. To select it
// beside the built-in one, give it another Name.
func Bridge(drivers ...Driver) core.Service {
	params, rules := slices.Concat(linkParams, bridgeParams), linkRules
	rules.After = []string{"service:mailbox"}
	for _, d := range drivers {
		rules.Revision += d.Name + " "
		for _, p := range d.Params {
			if !declares(params, p.Spec().Name) {
				params = append(params, p)
			}
		}
	}
	return core.Service{
		Name:    "bridge",
		Doc:     "Carries some events in from another broker, out to it, or both ways.",
		Example: fmt.Sprintf(`<service use="bridge" url=%q direction="in" local="/plant"/>`, drivers[0].ExampleURL),
		Params:  params,
		Rules:   rules,
		New:     func(s *core.Setup) (any, error) { return newBridge(s, drivers) },
	}
}

func declares(params core.Params, name string) bool {
	return slices.ContainsFunc(params, func(p core.Param) bool { return p.Spec().Name == name })
}

// bridge is a link that publishes what arrives, and sends what its mailbox holds.
type bridge struct {
	*link
	mapping mapping // its Topics are nil for a broker that filters on content
	remote  string
	filter  *core.Element // the <subscription>, if there is one
	in      *intake       // nil if it only sends
	out     *outlet       // nil if it only receives
}

func bridgeName(args *core.Args, drivers []Driver) string {
	u, _, err := parseURL(args, drivers)
	if args.Has("name") || err != nil {
		return args.String("name")
	}
	return strings.TrimSpace(u.Host + strings.TrimSuffix(u.Path, "/") + " " + args.String("direction") + " " + args.String("remote"))
}

func newBridge(s *core.Setup, drivers []Driver) (*bridge, error) {
	to, driver, err := readEndpoint(s, drivers)
	if err != nil {
		return nil, err
	}
	direction, name := s.String("direction"), bridgeName(s.Args, drivers)
	to.Receives, to.Session = direction != "out", s.String("session")
	b := &bridge{remote: s.String("remote")}
	if err := errors.Join(refuseUnused(s.Args, driver, drivers), b.readTopics(s.Args, driver)); err != nil {
		return nil, err
	}
	if name == "" || slices.ContainsFunc(s.Others(), func(other *core.Args) bool { return bridgeName(other, drivers) == name }) {
		return nil, s.Errorf("name", "each bridge needs a name of its own, which %s is not", core.Quote(name))
	}
	if b.link, err = newLink(s, kindBridge, name, to, driver); err != nil {
		return nil, err
	}
	b.role = b
	if part := s.Part("subscription"); part != nil {
		b.filter = part.Element()
	}
	if to.Receives {
		b.in = newIntake(s, b)
	}
	if direction != "in" {
		if b.out, err = newOutlet(s, b); err != nil {
			return nil, err
		}
	}
	s.OnForce(b.open)
	s.Go(b.run)
	return b, nil
}

// refuseUnused reports the parameters that would have no effect.
func refuseUnused(args *core.Args, driver Driver, drivers []Driver) error {
	var problems []error
	refuse := func(why string, names ...string) {
		for _, name := range names {
			if args.Has(name) {
				problems = append(problems, args.Errorf(name, "%s is not for a bridge %s", name, why))
			}
		}
	}
	for _, d := range drivers {
		for _, p := range d.Params {
			if name := p.Spec().Name; !declares(driver.Params, name) {
				refuse("to "+driver.Broker, name)
			}
		}
	}
	if driver.Topics == nil {
		refuse("to "+driver.Broker, "format")
	}
	if !args.Has("deadLetter") {
		refuse("without a deadLetter", "maxDeliveries")
	}
	switch args.String("direction") {
	case "in":
		refuse("that only receives", "format", "volatile", "maxBytes", "maxAge", "deadLetter", "maxPayload")
	case "out":
		refuse("that only sends", "session", "retained")
	}
	return errors.Join(problems...)
}

func (b *bridge) readTopics(args *core.Args, driver Driver) (err error) {
	if driver.CheckFilter != nil && b.remote != "" {
		if err := driver.CheckFilter(b.remote); err != nil {
			return args.Errorf("remote", "remote is not a filter of %s: %v", driver.Broker, err)
		}
	}
	if topics := driver.Topics; topics != nil {
		b.remote = cmp.Or(b.remote, topics.Rest)
		if b.mapping, err = newMapping(topics, b.remote, args, "remote"); err != nil {
			return err
		}
		b.mapping.local = b.mapping.unescapeAll(b.mapping.remote[:b.mapping.fixed], 0)
	}
	if args.Has("local") {
		b.mapping.local, err = localSegments(args)
	}
	return err
}

// open subscribes before the bridge that this one replaces has stopped, so that no event falls between them.
func (b *bridge) open(ctx context.Context) error {
	var err error
	if b.in != nil {
		err = b.in.open(ctx)
	}
	if b.out != nil {
		err = errors.Join(err, b.out.open(ctx))
	}
	if b.supplant(); err != nil {
		b.setState(false, err)
	}
	return err
}

func (b *bridge) run(context.Context) {
	if b.status().fault != nil {
		return // it could not subscribe
	}
	if b.start(); b.out != nil {
		b.running.Go(b.out.forward)
		b.running.Go(b.out.keepSubscribed)
	}
}

// pattern returns the local topics that the bridge carries.
func (b *bridge) pattern() []string { return append(slices.Clip(b.mapping.local), "**") }

func (b *bridge) filters() (filters []string) {
	switch {
	case b.in == nil:
		return nil
	case b.remote != "":
		return []string{b.remote}
	}
	return b.in.contentFilters
}

func (b *bridge) topicOf(remote string) (string, bool) {
	switch {
	case b.mapping.Topics != nil:
		return b.mapping.toLocal(remote)
	case len(b.mapping.local) == 0:
		return remote, true
	}
	return topicOf(slices.Concat(b.mapping.local, segments(remote))), true
}

func (b *bridge) remoteTopicOf(local string) string {
	rest, _ := below(b.mapping.local, local)
	if b.mapping.Topics == nil {
		return topicOf(rest)
	}
	remote, _ := b.mapping.toRemote(rest)
	return remote
}

func (b *bridge) admit(ctx context.Context, parcels []core.Parcel, carriesMarks bool) error {
	if b.in == nil {
		return nil
	}
	return b.in.admit(ctx, parcels, carriesMarks)
}

// feeds leaves out the bridge's own subscriptions, which never see what it brings in.
func (b *bridge) feeds(s *core.Subscription) bool {
	return s.ID() != b.subscriptionName("in") && s.ID() != b.subscriptionName("out") && mayMatch(s, b.pattern())
}

func (b *bridge) subscriptionName(direction string) string {
	return "bridge/" + b.name + "/" + direction
}

// standing is a subscription that a bridge keeps in force.
type standing struct {
	source       core.Source
	session      *core.Session
	subscription *core.Subscription
}

func (b *bridge) newStanding(s *core.Setup, source core.Source) *standing {
	who := core.Self()
	if s.Has("principal") {
		who = core.Principal{Name: s.String("principal")}
	}
	kept := &standing{source: source, session: b.broker.Session(core.Client{Principal: who})}
	s.CheckSubscription(source)
	s.OnStop(func(context.Context) error {
		b.stop() // or it would subscribe again
		kept.session.Close()
		return nil
	})
	return kept
}

func (s *standing) subscribe(ctx context.Context) error {
	source := s.source
	source.Replaces = s.session.Broker().Subscription(source.Name)
	subscription, err := s.session.Subscribe(ctx, source)
	if err == nil {
		s.subscription = subscription
	}
	return err
}
