// Package control is the Go client's side of InteBroker: it subscribes queues to topics and administers the
// service, through the <intebroker> protocol. It links nothing of the service.
//
//	broker := control.New(client)
//	err := broker.Subscribe(ctx, "billing", "orders")
//
// The queue is then read through the client itself.
package control

import (
	"context"
	"encoding/xml"
	"errors"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// CodeDisconnected ends a reader that an administrator has disconnected.
const CodeDisconnected core.Code = "disconnected"

// Sender sends protocol messages. An *espalier.Client is one.
type Sender interface {
	Send(ctx context.Context, message string) (*core.Element, error)
}

// Broker gives commands to one service. It is safe for concurrent use.
type Broker struct{ sender Sender }

// New returns the controls of the service that a client is connected to.
func New(client Sender) Broker { return Broker{client} }

// Do sends any command, with its parameters given as name, value, name, value.
func (b Broker) Do(ctx context.Context, command string, params ...string) (answer Answer, err error) {
	message := core.NewElement("protocol").Add(core.NewElement("intebroker").Add(core.NewElement(command, params...)))
	answers, err := b.sender.Send(ctx, string(parser.AppendElement(nil, message)))
	if err != nil {
		return answer, withoutPlace(err)
	}
	if len(answers.Children) != 1 {
		return answer, core.Errorf(core.CodeBadStructure, "the service gave %d answers to one command", len(answers.Children))
	}
	return answer, xml.Unmarshal(parser.AppendElement(nil, answers.Children[0]), &answer)
}

// withoutPlace drops the line and column in a message that the caller never saw.
func withoutPlace(err error) error {
	problems := core.Problems(err)
	if problems[0].Line == 0 {
		return err
	}
	placeless := make([]error, len(problems))
	for i, problem := range problems {
		placeless[i] = &core.Error{Code: problem.Code, Message: problem.Message}
	}
	return errors.Join(placeless...)
}

func (b Broker) count(ctx context.Context, command string, params ...string) (int64, error) {
	answer, err := b.Do(ctx, command, params...)
	if err != nil || answer.Done == nil {
		return 0, err
	}
	return answer.Done.Count, nil
}

func (b Broker) change(ctx context.Context, command string, params ...string) error {
	_, err := b.Do(ctx, command, params...)
	return err
}

// Declare makes a queue if there is none of that name. Limits, given as name, value, name, value, replace the
// queue's own: maxCount, maxBytes, maxAge, maxDeliveries and deadLetter.
func (b Broker) Declare(ctx context.Context, queue string, limits ...string) error {
	return b.change(ctx, "declare", append([]string{"queue", queue}, limits...)...)
}

// Subscribe has every later event of a topic put into a queue, which is made if need be.
func (b Broker) Subscribe(ctx context.Context, queue, topic string) error {
	return b.change(ctx, "subscribe", "queue", queue, "topic", topic)
}

// RemoveTopic undoes one Subscribe. What is queued stays.
func (b Broker) RemoveTopic(ctx context.Context, queue, topic string) error {
	return b.change(ctx, "removeTopic", "queue", queue, "topic", topic)
}

// Unsubscribe removes all the topics of a queue, and returns how many. What is queued stays.
func (b Broker) Unsubscribe(ctx context.Context, queue string) (int64, error) {
	return b.count(ctx, "unsubscribe", "queue", queue)
}

// Flush drops all that waits in a queue, and returns how many notifications that was.
func (b Broker) Flush(ctx context.Context, queue string) (int64, error) {
	return b.count(ctx, "flush", "queue", queue)
}

// Disconnect ends the streams and waiting fetches of a queue, and returns how many.
func (b Broker) Disconnect(ctx context.Context, queue string) (int64, error) {
	return b.count(ctx, "disconnect", "queue", queue)
}

// Remove deletes a queue with its topics and all that it holds.
func (b Broker) Remove(ctx context.Context, queue string) error {
	return b.change(ctx, "remove", "queue", queue)
}

// Pause holds back publishers until Resume. Each waits for as long as given, and is then refused with
// [core.CodeUnavailable]; zero refuses them at once.
func (b Broker) Pause(ctx context.Context, wait time.Duration) error {
	return b.change(ctx, "pause", "wait", wait.String())
}

// Resume lets publishers go on. A publish that waits holds up the later requests of its connection, so use a
// client that has none waiting.
func (b Broker) Resume(ctx context.Context) error { return b.change(ctx, "resume") }

// Shutdown has the service stop in good order. It does not wait for that.
func (b Broker) Shutdown(ctx context.Context) error { return b.change(ctx, "shutdown") }

// Audit gives an auditor a copy of every later event, those with a recipient too, in the mailbox at
// [AuditorPath]. Limits are as for [Broker.Declare], without dead letters.
func (b Broker) Audit(ctx context.Context, auditor string, limits ...string) error {
	return b.change(ctx, "audit", append([]string{"auditor", auditor}, limits...)...)
}

// AuditorPath returns the path by which a client reads an auditor's mailbox.
func AuditorPath(auditor string) string { return "auditors/" + auditor }

// RemoveAuditor undoes Audit, and deletes what the auditor has not acknowledged.
func (b Broker) RemoveAuditor(ctx context.Context, auditor string) error {
	return b.change(ctx, "removeAuditor", "auditor", auditor)
}

// Status sums up the service.
func (b Broker) Status(ctx context.Context) (Status, error) {
	answer, err := b.Do(ctx, "status")
	if err != nil || answer.Status == nil {
		return Status{}, err
	}
	return *answer.Status, nil
}

// Queues lists those that the client may read, by name.
func (b Broker) Queues(ctx context.Context) ([]Queue, error) {
	answer, err := b.Do(ctx, "queues")
	return answer.Queues, err
}

// Topics lists those of the queues that the client may read, by queue.
func (b Broker) Topics(ctx context.Context) ([]Topic, error) {
	answer, err := b.Do(ctx, "topics")
	return answer.Topics, err
}

// Publishers lists the named ones, by name.
func (b Broker) Publishers(ctx context.Context) ([]Publisher, error) {
	answer, err := b.Do(ctx, "publishers")
	return answer.Publishers, err
}

// Auditors lists their queues, by name.
func (b Broker) Auditors(ctx context.Context) ([]Queue, error) {
	answer, err := b.Do(ctx, "auditors")
	return answer.Queues, err
}
