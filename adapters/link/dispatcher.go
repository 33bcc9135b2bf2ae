package link

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
)

const kindDispatcher = "dispatcher"

// Dispatcher returns the dispatcher that puts a broker in front of a driver's. Every publish goes out to that
// broker before it is matched here, and that broker is asked for a superset of what subscriptions here select.
func Dispatcher(driver Driver) core.Dispatcher {
	params := slices.Concat(linkParams, core.Params{
		core.Bool("pushDown").Default("true").Doc("Asks the broker only for what subscriptions may select. Turn it off if input filters change what they test, or a service needs every event."),
	})
	if driver.Topics != nil {
		params = append(params,
			core.String("prefix").Doc("The topic, as the broker writes it, under which all of ours stand there."),
			core.Choice("format", formatAuto, formatJSON, formatXML).Default(formatAuto).Doc("How events are written: auto is JSON, but XML for an event whose meaning JSON would change."))
	}
	if driver.Upstream {
		params = slices.DeleteFunc(params, func(p core.Param) bool {
			return slices.Contains([]string{"retained", "maxPayload", "pushDown"}, p.Spec().Name)
		})
	}
	return core.Dispatcher{
		Name:       driver.Name,
		Doc:        "Exchanges all events with " + driver.Broker + ", and matches them as the dispatcher content does.",
		Example:    fmt.Sprintf(`<dispatcher use=%q url=%q/>`, driver.Name, driver.ExampleURL),
		Params:     append(params, driver.Params...),
		Offers:     content.Dispatcher.Offers,
		Guarantees: guaranteesOf(driver),
		Rules:      linkRules,
		New:        func(s *core.Setup) (core.Index, error) { return newTransport(s, driver) },
	}
}

// guaranteesOf claims no total order of others' protocols: none promises two subscribers one order for two publishers.
func guaranteesOf(driver Driver) core.Guarantees {
	if driver.Upstream {
		return core.TotalOrder | core.IntactContent
	}
	if driver.Topics == nil {
		return 0 // attributes have only that broker's types
	}
	return core.IntactContent
}

// transport is a link as a [core.Transport].
type transport struct {
	core.Index
	*link
	receive  core.Receiver
	mapping  mapping // if the driver has topics
	format   string
	pushDown bool

	interest sync.Mutex
	wanted   map[string]int // how many leaves want each pattern, or each filter on content
	cover    []string       // the broker's filters for them; nil when it must be worked out again
}

func dispatcherName(args *core.Args, driver Driver) string {
	u, _, err := parseURL(args, []Driver{driver})
	if err != nil {
		return ""
	}
	name := driver.Name + " " + u.Host + strings.TrimSuffix(u.Path, "/")
	if driver.Namespace != "" && args.Has(driver.Namespace) {
		name += " " + args.String(driver.Namespace)
	}
	if driver.Topics != nil && args.Has("prefix") {
		name += " " + args.String("prefix")
	}
	return name
}

func newTransport(s *core.Setup, driver Driver) (*transport, error) {
	to, _, err := readEndpoint(s, []Driver{driver})
	if err != nil {
		return nil, err
	}
	to.Receives = true
	name := dispatcherName(s.Args, driver)
	if slices.ContainsFunc(s.Others(), func(other *core.Args) bool { return dispatcherName(other, driver) == name }) {
		return nil, s.Errorf("url", "another dispatcher has the same broker and topics")
	}
	t := &transport{pushDown: driver.Upstream || s.Bool("pushDown"), wanted: map[string]int{}}
	var indexErr, linkErr error
	t.Index, indexErr = content.Dispatcher.New(s)
	t.link, linkErr = newLink(s, kindDispatcher, name, to, driver)
	if err := errors.Join(indexErr, linkErr, t.readTopics(s.Args, driver.Topics)); err != nil {
		return nil, err
	}
	t.role = t
	t.receive = s.Receiver(core.Client{Principal: core.Principal{Name: s.String("principal")}, Link: name}, t.refuse)
	s.OnStart(func(ctx context.Context) error {
		_, err := t.connect(ctx)
		return err
	})
	s.OnForce(func(context.Context) error { t.supplant(); return nil })
	s.Go(func(context.Context) { t.start() })
	return t, nil
}

func (t *transport) readTopics(args *core.Args, topics *Topics) (err error) {
	if topics == nil {
		return nil
	}
	t.format = args.String("format")
	filter := topics.Rest
	if prefix := strings.TrimSuffix(args.String("prefix"), topics.Separator); prefix != "" {
		filter = prefix + topics.Separator + filter
	}
	if t.mapping, err = newMapping(topics, filter, args, "prefix"); err == nil && t.mapping.fixed < len(t.mapping.remote)-1 {
		err = args.Errorf("prefix", "prefix is a topic, so it has no wildcards")
	}
	return err
}

func (t *transport) interestOf(constraints []core.Constraint) string {
	if t.driver.Topics == nil {
		return t.driver.Filter(constraints)
	}
	return patternOf(constraints)
}

// Want implements [core.Transport].
func (t *transport) Want(leaf *core.Leaf, wanted bool) {
	key := t.interestOf(leaf.Constraints())
	t.interest.Lock()
	defer t.interest.Unlock()
	before := len(t.wanted)
	if wanted {
		t.wanted[key]++
	} else if t.wanted[key]--; t.wanted[key] == 0 {
		delete(t.wanted, key)
	}
	if len(t.wanted) != before {
		t.cover = nil
		select {
		case t.retune <- struct{}{}:
		default:
		}
	}
}

// mostFilters is how many different interests are pushed down. Past it the broker is asked for everything.
const mostFilters = 1000

func (t *transport) filters() []string {
	t.interest.Lock()
	defer t.interest.Unlock()
	if t.cover != nil {
		return t.cover
	}
	interests := []string{t.interestOf(nil)}
	if t.pushDown && t.wanted[interests[0]] == 0 && len(t.wanted) <= mostFilters {
		interests = slices.Sorted(maps.Keys(t.wanted))
	}
	if t.cover = interests; t.driver.Topics != nil {
		t.cover = nil
		for _, pattern := range disjoint(interests) {
			t.cover = append(t.cover, t.mapping.filters(pattern)...)
		}
	}
	return t.cover
}

// Sync implements [core.Transport]. While the link is down it takes any subscription, which then gets a gap notice.
func (t *transport) Sync(context.Context) error {
	if c, _ := t.connection(); c != nil {
		if err := c.tune(); isRefusal(err) {
			return err
		}
	}
	return nil
}

// Send implements [core.Transport]. It orders the events here as soon as the broker has confirmed them, rather
// than when they come back: they may not, and an acknowledged publish must be in its durable mailboxes. Those
// that an upstream service has taken have come back by then.
func (t *transport) Send(ctx context.Context, parcels []core.Parcel) error {
	if messages := t.messagesOf(parcels); len(messages) > 0 {
		c, _ := t.connection()
		if c == nil {
			return errors.Join(fmt.Errorf("the link to %s is down", t.endpoint.URL), t.status().fault)
		}
		if err := c.publish(ctx, messages); err != nil {
			return core.Errorf(core.CodeUnavailable, "%w", err)
		}
		for _, m := range messages {
			if m.Refused != nil {
				t.counts.unsent.add(1)
				return finalRefusal(m.Refused)
			}
		}
	}
	if t.driver.Upstream {
		parcels = slices.DeleteFunc(slices.Clone(parcels), func(p core.Parcel) bool { return p.Event.Recipient == "" })
	}
	if len(parcels) == 0 {
		return nil
	}
	return t.receive(ctx, parcels...)
}

func finalRefusal(err error) error {
	if core.CodeOf(err) == core.CodeTooLarge {
		return err
	}
	return Refusal("%w", err)
}

// messagesOf leaves out the events that have a recipient, which are for one queue here and for nobody else.
func (t *transport) messagesOf(parcels []core.Parcel) []Message {
	messages, buffer := make([]Message, 0, len(parcels)), []byte(nil)
	c, _ := t.connection()
	for _, p := range parcels {
		if p.Event.Recipient != "" {
			continue
		}
		m := Message{Mark: p.Token}
		if t.driver.Topics == nil {
			m.Event = p.Event
		} else {
			m.Topic = t.remoteTopicOf(p.Event.Topic)
			buffer = writePayload(&m, p.Event, t.format, buffer)
		}
		if c != nil && !c.marks {
			t.links.crossings.leave(p.Event) // or a bridge from the same broker would bring it back
		}
		messages = append(messages, m)
	}
	return messages
}

func (t *transport) topicOf(remote string) (string, bool) {
	if t.driver.Topics == nil {
		return remote, true
	}
	return t.mapping.toLocal(remote)
}

func (t *transport) remoteTopicOf(local string) string {
	if t.driver.Topics == nil {
		return local
	}
	remote, _ := t.mapping.toRemote(segments(local))
	return remote
}

func (t *transport) admit(ctx context.Context, arrived []core.Parcel, _ bool) error {
	parcels := arrived[:0]
	for _, p := range arrived {
		if !isBridgeMark(p.Token) {
			parcels = append(parcels, p)
		} else if !t.isEcho(p.Event, true) {
			parcels = append(parcels, core.Parcel{Event: p.Event}) // a bridge may send one event many times
		}
	}
	return t.patiently(ctx, func() error {
		err := t.receive(ctx, parcels...)
		if stopped, ok := errors.AsType[*core.EventError](err); ok {
			parcels = parcels[stopped.Index:]
		}
		return err
	})
}

func (t *transport) feeds(*core.Subscription) bool { return true }
