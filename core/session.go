package core

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

// Client says who is behind a [Session].
type Client struct {
	Principal Principal
	Link      string // the bridge or transport, if it is one
	Address   string // the remote address, if it has one
	// Restricted clients may administer the service only if there is an [Authorizer] and it allows them.
	Restricted bool
}

// Session is one client's dealings with a broker. It is cheap to make, and safe for concurrent use.
type Session struct {
	broker *Broker
	client Client // but for its principal, which origin holds
	origin atomic.Pointer[Origin]
	closed atomic.Bool
	reason atomic.Pointer[error] // given to End

	subscriptions map[*Subscription]struct{} // guarded by the engine's lock

	mu      sync.Mutex
	values  map[any]any
	onClose []func()
}

// Session opens a session. Closing it ends its subscriptions.
func (b *Broker) Session(client Client) *Session {
	s := &Session{broker: b, client: client}
	s.origin.Store(&Origin{Principal: client.Principal, Node: b.node, Link: client.Link})
	return s
}

// Broker returns the session's broker.
func (s *Session) Broker() *Broker { return s.broker }

// Client returns who is behind the session.
func (s *Session) Client() Client {
	client := s.client
	client.Principal = s.origin.Load().Principal
	return client
}

// SetPrincipal changes who is asking from now on. Subscriptions keep the principal that made them.
func (s *Session) SetPrincipal(p Principal) {
	origin := *s.origin.Load()
	origin.Principal = p
	s.origin.Store(&origin)
}

// Authorize asks the [Authorizer], if there is one. A refusal has [CodeDenied] or [CodeUnauthenticated].
func (s *Session) Authorize(what Access) error {
	if reason := s.reason.Load(); reason != nil {
		return *reason
	}
	g := s.broker.current.Load()
	if what.Action == ActionAdminister && s.client.Restricted && g.authorizer == nil {
		return Errorf(CodeDenied, "administration from another machine is off until credentials or allowed addresses are configured")
	}
	return g.authorize(s.origin.Load().Principal, what)
}

// Value returns what a component keeps on the session under the key, calling create if there is nothing yet.
func (s *Session) Value(key any, create func() any) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, ok := s.values[key]
	if !ok {
		if value = create(); s.values == nil {
			s.values = map[any]any{}
		}
		s.values[key] = value
	}
	return value
}

// OnClose calls f when the session closes, or at once if it has.
func (s *Session) OnClose(f func()) {
	s.mu.Lock()
	closed := s.closed.Load()
	if !closed {
		s.onClose = append(s.onClose, f)
	}
	s.mu.Unlock()
	if closed {
		f()
	}
}

// Close ends the session and closes its subscriptions.
func (s *Session) Close() {
	s.mu.Lock()
	s.closed.Store(true)
	onClose := s.onClose
	s.onClose = nil
	s.mu.Unlock()
	for _, f := range slices.Backward(onClose) {
		f()
	}
}

// End closes the session against its client's will. The readers of its subscriptions get the reason.
func (s *Session) End(reason error) {
	s.reason.CompareAndSwap(nil, &reason)
	s.Close()
}

// Err returns nil while the session is open, and then the reason given to [Session.End] or else [ErrClosed].
func (s *Session) Err() error {
	if !s.closed.Load() {
		return nil
	}
	if reason := s.reason.Load(); reason != nil {
		return *reason
	}
	return ErrClosed
}

// Request is a protocol message that is being answered.
type Request struct {
	*Args
	Context context.Context
	Session *Session
}

// Send has each child of a <protocol> element handled by the plug-in that owns its tag, in order, and
// returns a <protocol> element of their answers. If any child is malformed or denied, none is handled.
func (s *Session) Send(ctx context.Context, protocol *Element) (*Element, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	calls, err := s.broker.bindProtocol(protocol)
	answers := NewElement("protocol")
	if err == nil && calls[0].protocol.SignsIn {
		err, calls = s.handle(ctx, calls[:1], answers), calls[1:]
	}
	if err == nil {
		err = s.handle(ctx, calls, answers)
	}
	if err != nil {
		return nil, err
	}
	return answers, nil
}

func (s *Session) handle(ctx context.Context, calls []protocolCall, answers *Element) error {
	for _, call := range calls {
		if err := s.Authorize(Access{Action: ActionProtocol, Name: call.protocol.Tag}); err != nil {
			return err
		}
	}
	size, limit := 0, s.broker.Limits().Request
	for _, call := range calls {
		if size > limit {
			return call.args.element.Position.Errorf(CodeTooLarge, "only the tags before this one were handled: %w",
				TooLarge("the size of their answers", "request", FormatSize(limit)))
		}
		var answer *Element
		if err := guard("<"+call.protocol.Tag+">", func() (err error) {
			answer, err = call.protocol.Handle(&Request{call.args, ctx, s})
			return err
		}); err != nil {
			return call.args.element.Position.Locate(err)
		}
		if answer == nil {
			answer = NewElement("ok")
		}
		answers.Add(answer)
		size += elementSize(answer)
	}
	return nil
}

// CheckProtocol reports every problem in the form of a <protocol> element.
func (b *Broker) CheckProtocol(protocol *Element) error {
	_, err := b.bindProtocol(protocol)
	return err
}

type protocolCall struct {
	protocol Protocol
	args     *Args
}

func (b *Broker) bindProtocol(protocol *Element) (calls []protocolCall, err error) {
	outer, err := Params{}.Bind(protocol, Arity{1, Unbounded, OfElements})
	problems := []error{err}
	for _, e := range outer.rest {
		owner, err := b.current.Load().owner(e, nil, KindProtocol)
		if err == nil {
			call := protocolCall{protocol: owner.component.(Protocol)}
			call.args, err = owner.Params.Bind(e, owner.Children)
			if err == nil && call.protocol.SignsIn && len(calls) > 0 {
				err = e.Position.Errorf(CodeBadStructure, "<%s> must be the first tag of its message", call.protocol.Tag)
			}
			calls = append(calls, call)
		}
		if err != nil {
			if problems = append(problems, err); len(problems) > mostProblems {
				break
			}
		}
	}
	return calls, errors.Join(problems...)
}
