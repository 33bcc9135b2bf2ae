package remote

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

var upstreamService = core.Service{
	Name:    "upstream",
	Doc:     "Passes on to the server what a Go client asks for and its configuration does not select. The dispatcher remote selects it.",
	Example: `<service use="upstream"/>`,
	New:     func(*core.Setup) (any, error) { return new(upstream), nil },
}

// upstream decides where each request of a client is carried out. Package espalier finds it by its methods.
type upstream struct{ server atomic.Pointer[server] }

// Server returns the connection to the server, or nil if the plan has no dispatcher for one.
func (u *upstream) Server() *client.Conn {
	if sv := u.server.Load(); sv != nil {
		return sv.client.Load()
	}
	return nil
}

// Place makes a subscription in the client or on the server, and returns that one of the two.
func (u *upstream) Place(ctx context.Context, session *core.Session, document string) (here *core.Subscription, there *client.Subscription, err error) {
	sv := u.server.Load()
	var lack error
	if sv.placement != OnServer {
		source, err := parser.Subscription("", []byte(document), sv.broker.Limits())
		if err != nil {
			return nil, nil, err
		}
		if here, lack = session.Subscribe(ctx, source); sv.placement != Auto || !lacksTag(lack) {
			return here, nil, lack
		}
	}
	if there, err = u.Server().Subscribe(ctx, document); lack != nil && lacksTag(err) {
		err = explainLacks(err, lack)
	}
	return nil, there, err
}

func lacksTag(err error) bool {
	return err != nil && slices.ContainsFunc(core.Problems(err), func(p *core.Error) bool {
		return p.Code == core.CodeUnknownTag || p.Code == core.CodeMissingNeed
	})
}

// explainLacks says which side lacks what, unless both lack the same.
func explainLacks(onServer, inClient error) error {
	theirs := core.Problems(onServer)
	ours := slices.DeleteFunc(core.Problems(inClient), func(p *core.Error) bool {
		return slices.ContainsFunc(theirs, func(other *core.Error) bool { return other.Position == p.Position })
	})
	if len(ours) == 0 {
		return onServer
	}
	var problems []error
	for _, p := range theirs {
		problems = append(problems, p.Errorf(p.Code, "on the server: %s", p.Message))
	}
	for _, p := range ours {
		problems = append(problems, p.Errorf(p.Code, "in the client: %s", p.Message))
	}
	return errors.Join(problems...)
}

// Send has each tag of a protocol message handled by its half, or else by the client's own plug-in, or else by the
// server. A message that is all for one side is handled there as one.
func (u *upstream) Send(ctx context.Context, session *core.Session, message string) (*core.Element, error) {
	broker := session.Broker()
	protocol, err := parser.Protocol("", []byte(message), broker.Limits())
	if err != nil {
		return nil, err
	}
	halves, components := core.FindAll[Half](broker), broker.Components()
	halfOf := func(e *core.Element) int { return slices.IndexFunc(halves, func(h Half) bool { return e.Is(h.Tag) }) }
	isOurs := func(e *core.Element) bool {
		return slices.ContainsFunc(components, func(c core.Component) bool { p, ok := c.(core.Protocol); return ok && e.Is(p.Tag) })
	}
	switch tags := protocol.Children; {
	case slices.ContainsFunc(tags, func(e *core.Element) bool { return halfOf(e) >= 0 }):
	case !slices.ContainsFunc(tags, isOurs):
		return u.Server().Send(ctx, message)
	case !slices.ContainsFunc(tags, func(e *core.Element) bool { return !isOurs(e) }):
		return session.Send(ctx, protocol)
	}
	answers := core.NewElement("protocol")
	for _, request := range protocol.Children {
		var answer *core.Element
		if i := halfOf(request); i >= 0 {
			answer, err = halves[i].Handle(ctx, request, u.server.Load().ask)
		} else if !isOurs(request) {
			answer, err = ask(ctx, u.Server(), request)
		} else if answer, err = session.Send(ctx, core.NewElement("protocol").Add(request)); err == nil {
			answer = answer.Children[0]
		}
		if err != nil {
			return nil, request.Position.Locate(err)
		}
		answers.Add(cmp.Or(answer, core.NewElement("ok")))
	}
	return answers, nil
}
