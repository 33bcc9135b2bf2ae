package core

import "strings"

// Principal is who is asking. The zero Principal is anonymous.
type Principal struct {
	Name   string
	Groups []string
}

const selfName = ":self"

// Self returns the principal of the service itself, and of its standing subscriptions. No authorizer is
// asked about it, so whatever authenticates clients must never give them its name.
func Self() Principal { return Principal{Name: selfName} }

// IsSelf reports whether p is [Self].
func (p Principal) IsSelf() bool { return p.Name == selfName }

// Authorizer is a service that decides who may do what. Without one, anyone may do anything; of several,
// each must allow. It must be quick and safe for concurrent use, and must not call the broker.
type Authorizer interface {
	// Authorize returns nil to allow, or an error that says why not: one with [CodeUnauthenticated] if the
	// client should come again with credentials.
	Authorize(who Principal, what Access) error
}

// Access is something that a principal asks to do. Each [Action] says which fields it uses.
type Access struct {
	Action Action
	Event  *Event
	Topic  string
	Name   string
	Owner  string // the name of the principal that made what Name names; empty if anonymous
}

// Action is a kind of [Access]. Components may define their own.
type Action string

// The actions that the broker and the built-in components ask about.
const (
	// ActionPublish is to publish Event. It is asked again if an input filter readdresses the event.
	ActionPublish Action = "publish"
	// ActionRead is to see Event. It is asked before an event reaches any leaf of a subscription.
	ActionRead Action = "read"
	// ActionSubscribe is to make a subscription, called Name if it has one. With a Topic, it is to ask for
	// that topic by name, so that a client hears of a refusal instead of hearing nothing.
	ActionSubscribe Action = "subscribe"
	// ActionConsume is to have the use of a mailbox: to make, feed by a subscription, inspect, read,
	// acknowledge or remove it. Name is a kind and a name, as in "queue/orders" or "subscription/alarms".
	ActionConsume Action = "consume"
	// ActionManage is to make or delete Topic, or change its properties.
	ActionManage Action = "manage"
	// ActionProtocol is to send the protocol tag Name.
	ActionProtocol Action = "protocol"
	// ActionRequest is to make an HTTP request. Name is its method, a space and its path.
	ActionRequest Action = "request"
	// ActionAdminister is to administer the part of the service that Name names.
	ActionAdminister Action = "administer"
)

// CheckAccess asks the [Authorizer] about a principal that has no session at hand. Unlike the broker's other
// methods, it may be called from anywhere. For [ActionAdminister] prefer [Session.Authorize], which also
// knows where the client is.
func (b *Broker) CheckAccess(who Principal, what Access) error {
	return b.current.Load().authorize(who, what)
}

// Allows is [Broker.CheckAccess] without the cost of wording a refusal, for what is asked for each event.
func (b *Broker) Allows(who Principal, what Access) bool {
	return b.current.Load().ask(who, what) == nil
}

// authorizeTopics tells a client that waits for notifications of a topic that it names and may not read. A
// subscription with a sink is let be, since it may be one that is being restored.
func (s *Session) authorizeTopics(t *tree) error {
	if t.gen.authorizer == nil || t.subscription.sink != nil {
		return nil
	}
	for _, leaf := range t.subscription.leaves {
		for _, c := range leaf.constraints {
			if c.Op != "TOPIC" {
				continue
			}
			pattern, _ := c.Values[0].Text()
			if strings.Contains(pattern, "*") {
				continue
			}
			if err := s.Authorize(Access{Action: ActionSubscribe, Name: t.subscription.id, Topic: "/" + pattern}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *generation) authorize(who Principal, what Access) error {
	err := g.ask(who, what)
	if err == nil {
		return nil
	}
	code := CodeDenied
	if CodeOf(err) == CodeUnauthenticated {
		code = CodeUnauthenticated
	}
	return Errorf(code, "not allowed to %s: %w", what, err)
}

func (g *generation) ask(who Principal, what Access) error {
	if g.authorizer == nil || who.IsSelf() {
		return nil
	}
	return guard("the authorizer", func() error { return g.authorizer.Authorize(who, what) })
}

// String words the access to follow "not allowed to".
func (a Access) String() string {
	action := string(a.Action)
	switch {
	case a.Action == ActionPublish && a.Event != nil && a.Event.Topic != "":
		return "publish to " + Quote(a.Event.Topic)
	case a.Action == ActionSubscribe && a.Topic != "":
		return "subscribe to " + Quote(a.Topic)
	case a.Action == ActionProtocol:
		return "send <" + a.Name + ">"
	case a.Topic != "":
		return action + " " + Quote(a.Topic)
	case a.Name != "" && a.Action != ActionSubscribe:
		return action + " " + Quote(a.Name)
	}
	return action
}

// unanimous allows what each of its members allows.
type unanimous []Authorizer

func allOf(authorizers []Authorizer) Authorizer {
	switch len(authorizers) {
	case 0:
		return nil
	case 1:
		return authorizers[0]
	}
	return unanimous(authorizers)
}

func (u unanimous) Authorize(who Principal, what Access) error {
	for _, member := range u {
		if err := member.Authorize(who, what); err != nil {
			return err
		}
	}
	return nil
}
