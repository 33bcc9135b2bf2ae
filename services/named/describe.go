package named

import (
	"maps"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// The states of a named subscription.
const (
	Active    = "active"
	Suspended = "suspended" // it could not be put in force, or has failed
	Ended     = "ended"     // only its mailbox is left, as when a standing subscription leaves the configuration
)

// Description is how a named subscription stands.
type Description struct {
	Name     string `json:"name"`
	State    string `json:"state"`
	Error    string `json:"error,omitempty"` // why it is suspended
	Durable  bool   `json:"durable"`
	Standing bool   `json:"standing,omitempty"`
	Owner    string `json:"owner,omitempty"`
	Expires  string `json:"expires,omitempty"`

	// These are of its mailbox.
	Waiting      int64 `json:"waiting"`
	Bytes        int64 `json:"bytes"`
	Leased       int   `json:"leased"`
	Acknowledged int64 `json:"acknowledged"`
	Dropped      int64 `json:"dropped"`
	DeadLettered int64 `json:"deadLettered"`
	Reading      bool  `json:"reading"`

	Document string `json:"document,omitempty"` // without its secrets; a list leaves it out
}

// Describe describes a subscription that the session may inspect.
func (r *Registry) Describe(session *core.Session, name string) (Description, error) {
	if err := session.Authorize(r.access(name)); err != nil {
		return Description{}, err
	}
	d, document, found := r.describe(name)
	if !found {
		return d, notFound(name)
	}
	if root, err := parser.Document("", document, r.broker.Limits()); err == nil {
		if masker, ok := r.broker.Reconfigurer().(interface {
			Mask(*core.Element) *core.Element
		}); ok {
			root = masker.Mask(root)
		}
		d.Document = string(parser.AppendElement(nil, root))
	}
	return d, nil
}

func (r *Registry) describe(name string) (d Description, document []byte, found bool) {
	d = Description{Name: name, State: Active}
	r.change(func() {
		e := r.entries[name]
		if found = e != nil; !found {
			return
		}
		if d.Durable, d.Owner, document = e.durable, e.Owner.Name, e.Document; e.Expires > 0 {
			d.Expires = e.Expires.String()
		}
		if err := e.failure(); err != nil {
			d.State, d.Error = Suspended, err.Error()
		}
	})
	box := r.box(name)
	if !found {
		switch sub := r.broker.Subscription(name); {
		case sub != nil && sub.Session() == nil:
			d.Durable, d.Standing, document, found = sub.Durable(), true, sub.Text(), true
		case r.mailboxes.Box(namedPrefix+name) != nil:
			d.Durable, d.State, found = true, Ended, true
		}
	}
	if box != nil {
		s := box.Stats()
		d.Waiting, d.Bytes, d.Leased, d.Reading = s.Count, s.Bytes, s.Leased, s.Reading
		d.Acknowledged, d.Dropped, d.DeadLettered = s.Acknowledged, s.Dropped, s.DeadLettered
	}
	return d, document, found
}

// List describes the subscriptions that the session may inspect, ordered by name.
func (r *Registry) List(session *core.Session) []Description {
	names := map[string]bool{}
	for _, e := range r.all() {
		names[e.name] = true
	}
	for _, stats := range r.mailboxes.List(namedPrefix) {
		names[strings.TrimPrefix(stats.Name, namedPrefix)] = true
	}
	for _, source := range r.broker.Plan().Standing {
		names[source.Name] = true
	}
	list := []Description{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if d, _, found := r.describe(name); found && r.broker.Allows(session.Client().Principal, r.access(name)) {
			list = append(list, d)
		}
	}
	return list
}
