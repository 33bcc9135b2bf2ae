// Package webhook is the notification policy <webhook>, which posts notifications to a URL, and the
// [Courier] with which any component can do the same for a mailbox of its own.
package webhook

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/named"
	"github.com/espalier-pubsub/espalier/services/preflight"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Webhook is the policy <webhook>. It needs a store.
var Webhook = core.Policy{
	Tag:     "webhook",
	Doc:     "Posts each notification to an allowed URL, in order, and tries again until the answer is a success.",
	Example: `<webhook url="https://hooks.example/alarms" maxDeliveries="20" deadLetter="failed"/>`,
	Params: append(core.Params{
		core.String("url").Required().Doc("Where to post. The configuration must have an <allow url> for it."),
		core.Choice("format", "json", "xml", "cloudevents", "cloudevents-binary", "cloudevents-batch").Default("json").
			Doc("How the notification is written: whole, or as CloudEvents in the structured, binary or batched mode."),
		core.String("origin").Doc("This service's host name. With it, nothing is posted until the receiver agrees in the handshake of CloudEvents webhooks."),
		core.Part("header",
			core.String("name").Required().Doc("The header's name."),
			core.String("content").Required().Secret().Doc("Its text."),
		).Repeated().Doc("A header of each request, such as Authorization."),
		core.Duration("timeout").Default("10s").Positive().Doc("How long one request may take."),
		core.Duration("backoff").Default("500ms").Positive().Doc("The pause after a first failure. It doubles with each further one."),
		core.Duration("maxBackoff").Default("1m").Positive().Doc("The longest pause."),
	}, named.MailboxParams()...),
	Rules: named.Rules(),
	New:   build,
}

func build(b *core.Build) (core.Delivery, error) {
	c := Courier{
		URL: b.String("url"), Timeout: b.Duration("timeout"), FirstPause: b.Duration("backoff"), LongestPause: b.Duration("maxBackoff"),
		mode: modes[b.String("format")], origin: b.String("origin"),
		Encode: func(item mailbox.Item) (string, []byte) {
			return web.JSON, append(parser.AppendNotificationJSON(nil, item.Notification), '\n')
		},
	}
	if b.String("format") == "xml" {
		c.Encode = func(item mailbox.Item) (string, []byte) {
			return web.XML, append(parser.AppendNotificationXML(nil, item.Notification), '\n')
		}
	}
	var headerErr error
	c.Header, headerErr = headers(b)
	if err := errors.Join(checkURL(b), checkOrigin(b), headerErr); err != nil {
		return core.Delivery{}, err
	}
	return named.Delivery(b, func(ctx context.Context, broker *core.Broker, box *mailbox.Box) {
		c := c
		c.subscription = b.Subscription().ID()
		c.Broker, c.Log = broker, broker.Logger().With("subscription", c.subscription)
		if target, err := url.Parse(c.URL); err == nil {
			if err := checkAllowed(broker, target); err != nil { // it is standing or restored, so nobody was refused
				c.Log.Warn("a webhook's notifications will wait", "error", err)
			}
		}
		c.Run(ctx, box)
	})
}

// checkURL spares a subscription that is being restored, whose notifications can wait until its URL is
// allowed again. The courier asks before each request anyway.
func checkURL(b *core.Build) error {
	target, err := url.Parse(b.String("url"))
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" {
		return b.Errorf("url", "the url must be an http or https one, such as https://hooks.example/alarms")
	}
	if target.User != nil {
		return b.Errorf("url", `the url must not hold credentials, which logs would show: give a <header name="Authorization" content="…"/>`)
	}
	if checking := preflight.Broker(b); checking != nil {
		return preflight.WarnIfStanding(b, b.Element().Position.Locate(checkAllowed(checking, target)))
	}
	if session := b.Subscription().Session(); session != nil && !b.Replaying() && !b.Restored() {
		return b.Element().Position.Locate(checkAllowed(session.Broker(), target))
	}
	return nil
}

// reserved are the headers that say what the request is, or where it goes.
var reserved = []string{"Connection", "Content-Length", "Content-Type", "Expect", "Host", "Te", "Trailer", "Transfer-Encoding", "Upgrade", cursorHeader, deliveryHeader}

func headers(b *core.Build) (http.Header, error) {
	header := http.Header{}
	var problems []error
	for _, part := range b.Parts("header") {
		name, value := http.CanonicalHeaderKey(part.String("name")), part.String("content")
		switch {
		case strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }):
			problems = append(problems, part.Errorf("name", "%s is not a name that a header may have", core.Quote(name)))
		case slices.Contains(reserved, name):
			problems = append(problems, part.Errorf("name", "the header %s is set by the service", name))
		case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }):
			problems = append(problems, part.Errorf("content", "the text of the header %s must hold no line end or other control character", name))
		}
		header.Add(name, value)
	}
	return header, errors.Join(problems...)
}
