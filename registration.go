package espalier

import (
	"context"
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// Register makes a named subscription, which outlasts the client, and returns its mailbox. With the policy
// pull, queue or webhook it outlasts a restart too. The same document again changes nothing, and another
// replaces it. With an expiry above zero, it is deleted once nobody has read it for so long.
func (c *Client) Register(ctx context.Context, name, document string, expires time.Duration) (Mailbox, error) {
	if _, err := parser.Document("", []byte(document), core.Limits{Depth: 1 << 15}); err != nil {
		return Mailbox{}, err // it may hold what cannot be written inside a message
	}
	text, err := parser.UTF8("", []byte(document))
	if err != nil {
		return Mailbox{}, err
	}
	put := core.NewElement("named", "command", "put", "name", name, "document", string(text))
	if expires != 0 {
		put.Attrs = append(put.Attrs, core.Attr{Name: "expires", Value: expires.String()})
	}
	_, err = c.ask(ctx, put)
	return c.Named(name), err
}

// Unregister deletes a named subscription, and all that waits for it.
func (c *Client) Unregister(ctx context.Context, name string) error {
	_, err := c.ask(ctx, core.NewElement("named", "command", "delete", "name", name))
	return err
}

// Registration is how a named subscription stands.
type Registration struct {
	State    string // active; suspended, for the reason in Fault; or ended, when only its mailbox is left
	Fault    string
	Durable  bool
	Waiting  int64  // notifications that are not acknowledged
	Document string // without its secrets
}

// Registration describes a named subscription.
func (c *Client) Registration(ctx context.Context, name string) (Registration, error) {
	answer, err := c.ask(ctx, core.NewElement("named", "command", "get", "name", name))
	if err != nil {
		return Registration{}, err
	}
	waiting, err := strconv.ParseInt(attr(answer, "waiting"), 10, 64)
	return Registration{attr(answer, "state"), attr(answer, "error"), attr(answer, "durable") == "true", waiting, answer.Text}, err
}

// MoveOut parks the client's subscriptions, and returns a token for [Client.MoveIn]. Each of them still yields
// what was on its way, and then ends as if closed: read it to its end to lose nothing. They are deleted once
// nobody has had them for the time of the expiry, which if zero is an hour, and by a restart.
//
// A subscription that cannot move stays in force here. The token then comes with an error that names it.
func (c *Client) MoveOut(ctx context.Context, expires time.Duration) (token string, err error) {
	request := core.NewElement("moveOut")
	if expires != 0 {
		request = core.NewElement("moveOut", "expires", expires.String())
	}
	answer, err := c.ask(ctx, request)
	if err != nil {
		return "", err
	}
	if stayed := answer.Child("stayed"); stayed != nil {
		err = core.Errorf(core.CodeConflict, "the subscription %s has not moved: %s", core.Quote(attr(stayed, "subscription")), attr(stayed, "reason"))
	}
	return attr(answer, "token"), err
}

// MoveIn takes over parked subscriptions, and returns their mailboxes by their IDs. If one has expired or been
// deleted, the others come with an error that names it.
func (c *Client) MoveIn(ctx context.Context, token string) (map[string]Mailbox, error) {
	answer, err := c.ask(ctx, core.NewElement("moveIn", "token", token))
	if err != nil {
		return nil, err
	}
	mailboxes := map[string]Mailbox{}
	for _, e := range answer.Children {
		if path, has := e.Attr("mailbox"); has {
			mailboxes[attr(e, "id")] = c.Mailbox(path)
		} else if e.Is("gone") {
			err = core.Errorf(core.CodeNotFound, "the subscription %s has expired or been deleted", core.Quote(attr(e, "subscription")))
		}
	}
	return mailboxes, err
}

// ask sends one protocol tag, and returns its answer.
func (c *Client) ask(ctx context.Context, tag *core.Element) (*core.Element, error) {
	answers, err := c.Send(ctx, string(parser.AppendElement(nil, tag)))
	if err != nil {
		return nil, err
	}
	if len(answers.Children) != 1 {
		return nil, core.Errorf(core.CodeSyntax, "<%s> got %d answers", tag.Name, len(answers.Children))
	}
	return answers.Children[0], nil
}

func attr(e *core.Element, name string) string {
	value, _ := e.Attr(name)
	return value
}
