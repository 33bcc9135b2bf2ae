package auth

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/auth/internal/accessfile"
)

// authorizer is the service with the half that decides.
type authorizer struct{ *service }

// root may administer unless a rule denies it, as in the Event Router.
const root = "root"

// The refusals are made once, since most are of events that a subscriber will simply not get.
var (
	errAnonymous = core.Errorf(core.CodeUnauthenticated, "it takes credentials")
	errDenied    = errors.New("the permissions deny it to this user")
	errDisguised = errors.New("an attribute named @topic would pass for a topic that the permissions may guard")
)

// passesForTopic reports whether a predicate on the topic would also look at an attribute.
func passesForTopic(f core.Field) bool {
	return f.Name == "@topic" || strings.HasPrefix(f.Name, "@topic.")
}

// Authorize implements [core.Authorizer].
func (a authorizer) Authorize(who core.Principal, what core.Access) error {
	p := a.policy.Load()
	removed := a.isRemoved(p, who)
	if removed && what.Action == core.ActionSubscribe {
		return errNoUser
	} else if removed || who.Name == "" {
		who = core.Principal{} // until what a removed user left behind has ended, it keeps no rights
	}
	q := question{p, &who, a.prefix, a.required && who.Name == ""}
	switch {
	case what.Action == core.ActionPublish && what.Event != nil && (p.notify != nil || p.post != nil) && slices.ContainsFunc(what.Event.Fields, passesForTopic):
		return errDisguised
	case q.allows(&what):
		return nil
	case who.Name == "":
		return errAnonymous
	}
	return errDenied
}

// question is a principal before a policy.
type question struct {
	*policy
	who      *core.Principal
	prefix   string
	stranger bool // it gets only what a rule opens to anyone
}

func (q *question) allows(what *core.Access) bool {
	switch what.Action {
	case core.ActionRead:
		return what.Event != nil && q.meets(q.toRead(what.Event.Topic))
	case core.ActionPublish:
		return what.Event != nil && q.onTopic(q.post, q.notify, what.Event.Topic) &&
			(what.Event.Recipient == "" || q.passes(q.notify.at(queues, what.Event.Recipient).on(q.who)))
	case core.ActionSubscribe:
		if what.Topic != "" {
			return q.onTopic(q.get, q.route, what.Topic)
		}
		return q.enters(q.get) && (!q.stranger || q.somePublic)
	case core.ActionManage:
		return q.manages(what.Topic)
	case core.ActionConsume:
		return q.enters(q.get) && q.consumes(what.Name, what.Owner)
	case core.ActionRequest:
		return q.requests(what.Name)
	case core.ActionProtocol:
		return what.Name == authenticateTag || q.passes(q.on(accessfile.Protocol, strings.ToLower(what.Name)))
	case core.ActionAdminister:
		return q.administers(what.Name)
	}
	// Nothing says whether another component's action reads or writes, so without a rule it takes both.
	v := q.on(accessfile.Method(accessfile.ActionPrefix+strings.ToLower(string(what.Action))), what.Name)
	return q.passes(v) && (v.listed || q.enters(q.get) && q.enters(q.post))
}

func (q *question) on(method accessfile.Method, name string) verdict {
	return q.rules[method].at("/", strings.TrimPrefix(name, "/")).on(q.who)
}

func (q *question) passes(v verdict) bool { return v.open() && (v.listed || !q.stranger) }

// enters is the Event Router's first check, of GET or POST on its own URL.
func (q *question) enters(door *place) bool { return door.at(q.prefix, "").on(q.who).open() }

// checks are those of a request to the Event Router, which are made whatever protocol the client really speaks.
type checks struct{ door, path, topic demand }

func (q *question) checksOf(door, rules *place, topic string) checks {
	key := core.TopicKey(topic)
	return checks{door.at(q.prefix, ""), door.at(q.prefix, key), rules.at(q.prefix, key)}
}

func (q *question) meets(c checks) bool {
	return q.passes(c.topic.on(q.who)) && c.door.on(q.who).open() && (c.path == c.door || c.path.on(q.who).open())
}

func (q *question) onTopic(door, rules *place, topic string) bool {
	return q.meets(q.checksOf(door, rules, topic))
}

// manages asks for reading and writing too where no rule names the topic's managers, since a manager can
// delete its events and routes, and attach a filter that sees and changes every event.
func (q *question) manages(topic string) bool {
	c := q.checksOf(q.post, q.rules[accessfile.Topic], topic)
	return q.meets(c) && (c.topic.on(q.who).listed || q.onTopic(q.post, q.notify, topic) && q.onTopic(q.get, q.route, topic))
}

// lastRead spares a search of the rules for each of an event's subscribers but the first.
type lastRead struct {
	sync.Mutex
	topic  []byte
	checks checks
}

func (q *question) toRead(topic string) checks {
	last := &q.lastRead
	if topic == "" || !last.TryLock() {
		return q.checksOf(q.get, q.route, topic)
	}
	defer last.Unlock()
	if string(last.topic) != topic {
		last.topic, last.checks = append(last.topic[:0], topic...), q.checksOf(q.get, q.route, topic)
	}
	return last.checks
}

func (q *question) requests(line string) bool {
	method, url, _ := strings.Cut(line, " ")
	door := q.post
	if method == http.MethodGet || method == http.MethodHead {
		door = q.get
	}
	v := door.at("/", strings.TrimPrefix(url, "/")).on(q.who)
	switch {
	case isWithin(url, q.prefix) && !q.enters(door):
		return false
	case url == "/v1/stream", url == "/v1/messages", url == "/v1/events", url == "/v1/subscribe":
		return v.open() // all that is done there is asked about by itself, and the first two carry <authenticate>
	}
	return q.passes(v)
}

func (q *question) administers(part string) bool {
	v := q.on(accessfile.Administer, part)
	return !v.denied && (v.listed || q.who.Name == root)
}

func (q *question) consumes(mailbox, owner string) bool {
	if queue, ok := strings.CutPrefix(mailbox, queues[1:]+"/"); ok {
		owner = queue // by its name, or whoever came first could take another's mail
	}
	v := q.on(accessfile.Consume, mailbox)
	switch {
	case v.denied:
		return false
	case v.listed, owner == "" && q.passes(v), owner != "" && owner == q.who.Name:
		return true
	}
	return q.administers("")
}
