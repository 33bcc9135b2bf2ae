package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

// subQueue prints what waits in a queue, and acknowledges each notification once it has been written.
func (a *app) subQueue(ctx context.Context, flags subFlags, args []string) error {
	file, document, err := a.subDocument(ctx, flags.topic, args)
	if err != nil {
		return err
	}
	if len(args) > 0 {
		if document, err = feeding(flags.queue, file, document); err != nil {
			return err
		}
	}
	client, err := a.dial(ctx, flags.url)
	if err != nil {
		return err
	}
	defer client.Close()
	if len(args) > 0 {
		_, err = client.Register(ctx, "queue."+flags.queue, string(document), 0)
		err = placedIn("", err) // the document is no longer laid out as the file is
	} else if flags.topic != "" {
		err = control.New(client).Subscribe(ctx, flags.queue, flags.topic)
	}
	if err != nil {
		return err
	}
	consumer, err := consumeQueue(ctx, client, flags.queue)
	if err != nil {
		return err
	}
	if err = a.sayReady(consumer.ID()); err == nil {
		err = a.printNotifications(ctx, &consumer.Subscription, flags.count, consumer.Ack)
	}
	if ctx.Err() != nil && flags.count == 0 {
		err = nil // an interrupt is the only way to end it
	}
	return errors.Join(err, consumer.Close())
}

// feeding returns the subscription with the policy that appends to a queue.
func feeding(queue, file string, document []byte) ([]byte, error) {
	source, err := parser.Subscription(file, document, core.Limits{})
	if err != nil {
		return nil, err
	}
	if source.Policy != nil && !slices.ContainsFunc([]string{"push", "pull"}, source.Policy.Is) {
		return nil, usagef("%s has the policy <%s>, and --queue asks for another", file, source.Policy.Name)
	}
	policy := core.NewElement("notification").Add(core.NewElement("queue", "name", queue))
	return parser.AppendElement(nil, core.NewElement("subscribe").Add(source.Root, policy)), nil
}

// consumeQueue reads the queue of that name, or else the named subscription, or else makes the queue.
func consumeQueue(ctx context.Context, client *espalier.Client, name string) (*espalier.Consumer, error) {
	consumer, missing := client.Queue(name).Consume(ctx)
	if code := core.CodeOf(missing); code != core.CodeNotFound && code != core.CodeDenied { // a refusal does not say that there is one
		return consumer, missing
	}
	if consumer, err := client.Named(name).Consume(ctx); core.CodeOf(err) != core.CodeNotFound {
		return consumer, err
	}
	switch err := control.New(client).Declare(ctx, name); {
	case core.CodeOf(err) == core.CodeUnknownTag: // the service makes no queues for clients
		return nil, missing
	case err != nil:
		return nil, err
	}
	return client.Queue(name).Consume(ctx)
}
