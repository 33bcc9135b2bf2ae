package rule

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/mail"
	"github.com/espalier-pubsub/espalier/services/preflight"
)

var actionParam = core.Part("action",
	core.Choice("operation", "count", "record", "e-mail").Required().
		Doc("Whether to emit the number of matches, to emit their events, or to mail and emit their events."),
	core.String("to").Doc("For e-mail: addresses that the mail service allows, separated by commas; its own recipients if left out."),
	core.String("subject").Doc("For e-mail: the subject line."),
).Required().Doc("What to do when the rule closes.")

// action is what a rule does when it closes. The record is empty unless it records.
type action struct {
	records bool
	run     func(matches int64, record core.Match)
}

func readAction(b *core.Build) (action, error) {
	a := b.Part("action")
	operation := a.String("operation")
	for _, name := range []string{"to", "subject"} {
		if a.Has(name) && operation != "e-mail" {
			return action{}, a.Errorf(name, `%q is only for the action "e-mail"`, name)
		}
	}
	if operation == "count" {
		return action{run: func(matches int64, _ core.Match) {
			b.Emit(core.MatchOf(b.Derive(core.Field{Name: "count", Value: core.IntValue(matches)})))
		}}, nil
	}
	send := func([]*core.Event) {}
	if operation == "e-mail" {
		sender, found := core.Find[*mail.Sender](b)
		switch {
		case found:
			to, err := sender.Recipients(a.String("to"))
			if err != nil {
				return action{}, a.Errorf("to", "%w", err)
			}
			send = mailer{b, sender, to, a.String("subject")}.send
		case !b.Replaying() || preflight.Broker(b) != nil: // a replay sends nothing, so it can try the rule without a mail server
			return action{}, a.Element().Position.Errorf(core.CodeMissingNeed,
				`the action "e-mail" needs the mail service: add %s to the configuration`, mail.Service.Example)
		}
	}
	return action{records: true, run: func(_ int64, record core.Match) {
		if len(record.Events) > 0 {
			send(record.Events)
			b.Emit(record)
		}
	}}, nil
}

// mostMailed bounds the events that one message holds, in bytes, both while it waits and in the recipient's inbox.
const mostMailed = 256 << 10

type mailer struct {
	b       *core.Build
	sender  *mail.Sender
	to      []string
	subject string
}

func (m mailer) send(record []*core.Event) {
	fitting, total := 0, len(record)
	for size := 0; fitting < total; fitting++ {
		if size += record[fitting].Size(); size > mostMailed {
			break
		}
	}
	shown, id := slices.Clone(record[:fitting]), m.b.Subscription().ID()
	m.b.Effect("the rule's e-mail", func(ctx context.Context) error {
		subject := cmp.Or(m.subject, "Record of the subscription "+id)
		return m.sender.Send(ctx, mail.Message{To: m.to, Subject: subject, Text: recordText(id, shown, total)})
	})
}

// recordText has a line for each event that is shown, in which control characters are escaped.
func recordText(subscription string, shown []*core.Event, total int) string {
	text := fmt.Appendf(nil, "Events recorded by a rule of the subscription %s: %d\n\n", subscription, total)
	for _, e := range shown {
		text = append(parser.JSON.Append(text, e), '\n')
	}
	if left := total - len(shown); left > 0 {
		text = fmt.Appendf(text, "\nEvents left out to keep this message within %s: %d. The notification has them all.\n", core.FormatSize(mostMailed), left)
	}
	return string(text)
}
