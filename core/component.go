package core

// Predicate is a tag that tests one event, such as <GT name="price" value="100"/>.
type Predicate struct {
	Tag, Doc, Example string
	Params            Params
	Children          Arity // Conditions, if it holds other predicates
	Standalone        bool  // may also stand where an operator does, as a leaf
	Rules             Rules
	New               func(b *Build) (Condition, error)
}

// Operator is a tag that makes a node of the evaluation tree.
type Operator struct {
	Tag, Doc, Example string
	Params            Params
	Children          Arity
	Inside            []string // if set, the only tags that may be its parent
	Refs              RefMode
	Rules             Rules
	New               func(b *Build) (Node, error)
	// Rewrite, given instead of New, returns the tags that this one stands for.
	Rewrite func(a *Args) (*Element, error)
}

// RefMode says what an operator does with children whose conditions refer to named steps.
type RefMode uint8

// The modes of an operator.
const (
	RefsRefused  RefMode = iota // such a child is an error
	RefsPassed                  // it emits their matches unchanged, for an ancestor to test
	RefsResolved                // it tests them against its earlier children with [Match.Fits]
)

// Policy is a tag that says when and where a subscription's matches are delivered.
type Policy struct {
	Tag, Doc, Example string
	Params            Params
	Default           bool // serves subscriptions that name no policy; the first such one selected does
	Rules             Rules
	New               func(b *Build) (Delivery, error)
}

// Delivery is what a [Policy] makes of one subscription. The zero Delivery puts each match in the
// subscription's outbox at once.
type Delivery struct {
	// Node, if set, is the root of the tree: only what it emits is delivered.
	Node Node
	// Flush, if set, is called in a last step when the broker closes, to emit what Node has held back.
	Flush func()
	// Overflow says what a full outbox does.
	Overflow Overflow
	// Sink, if set, takes notifications and gap notices instead of the outbox. A replay never calls it.
	Sink func(tx *Tx, n Notification)
	// Durable saves the tree's state with each commit, under the subscription's name.
	Durable bool
}

// Protocol is a tag inside <message><protocol> that is answered in XML. Handle may be called
// concurrently and may block; what it shares between calls belongs in a [Service] or on the [Session].
type Protocol struct {
	Tag, Doc, Example string
	Params            Params
	Children          Arity // Anything, to read other children through [Args.Rest]
	Rules             Rules
	Handle            func(r *Request) (*Element, error)
	// SignsIn says that the tag may change the session's principal. It must then be the first of its message,
	// and is handled before the others are authorized.
	SignsIn bool
}

// Codec adds a format of events to XML, JSON and CSV, which every service reads.
type Codec struct {
	Name, Doc, Example string
	Params             Params
	Rules              Rules
	New                func(s *Setup) (Format, error)
}

// InputFilter sees each event before it is ordered.
type InputFilter struct {
	Name, Doc, Example string
	Params             Params
	Rules              Rules
	New                func(s *Setup) (Admit, error)
}

// Admit returns the event, a changed copy of it, or nil to drop it. [ErrDuplicate] drops it as a
// duplicate; any other error refuses the whole publish. The event's ID and Time are still empty if its
// publisher gave none. A filter that remembers the event must forget it again in [Tx.OnRollback].
type Admit func(tx *Tx, e *Event) (*Event, error)

// ErrDuplicate tells the broker that an event was published before.
var ErrDuplicate = Errorf(CodeConflict, "duplicate event")

// OutputFilter sees the events of each notification before they are delivered.
type OutputFilter struct {
	Name, Doc, Example string
	Params             Params
	Rules              Rules
	New                func(s *Setup) (Release, error)
}

// Release returns the events to deliver, or none to withhold the notification. The slice that it is
// given is shared and must not be changed. On an error the subscriber gets a gap notice with the reason.
// An event's recipient comes as an anonymous subscription whose ID is that name.
type Release func(to *Subscription, events []*Event) ([]*Event, error)

// Service is a resource that other components reach with [Find]. The broker itself looks for services
// that are an [Authorizer], a [Gate], a [Ledger], an [Observer] or a [Postbox].
type Service struct {
	Name, Doc, Example string
	Params             Params
	Rules              Rules
	New                func(s *Setup) (any, error)
}

// Dispatcher finds the leaves that an event may satisfy.
type Dispatcher struct {
	Name, Doc, Example string
	Params             Params
	Offers             []string // the [Constraint] operations that its index uses
	Guarantees         Guarantees
	Rules              Rules
	New                func(s *Setup) (Index, error)
}

// Pack is a named bundle of components of any kinds. A member that the plan also selects by itself is
// used once, with the plan's parameters.
type Pack struct {
	Name, Doc, Example string
	Params             Params
	Children           Arity // Anything, to read other children through [Args.Rest]
	Rules              Rules
	Members            []Component
	// Expand, if set, returns further members that depend on the pack's parameters. It is not called
	// unless the pack's needs are met.
	Expand func(a *Args) ([]Use, error)
}
