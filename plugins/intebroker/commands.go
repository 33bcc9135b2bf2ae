package intebroker

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

// command is one thing that can be asked of the pack, by any way in.
type command struct {
	name, doc string
	route     string // its pattern in HTTP, whose wildcards are named as its parameters are
	admin     bool   // otherwise the client must have the use of the queue that it names, if it names one
	params    core.Params
	run       func(c call) (control.Answer, error)
}

var (
	queueParam   = core.Params{core.String("queue").Required().Doc("The queue, which is the name of its subscriber.")}
	topicParam   = core.Params{core.String("topic").Required().Doc("The topic, in which a * segment is any one segment and a final ** any number of them.")}
	auditorParam = core.Params{core.String("auditor").Required().Doc("The auditor's name.")}
)

var commands = []command{
	{name: "queues", route: "GET /v1/queues", run: call.allQueues, doc: "Lists the queues that the client may read."},
	{name: "topics", route: "GET /v1/intebroker/topics", run: call.allTopics, doc: "Lists the topics of those queues."},
	{name: "show", route: "GET /v1/queues/{queue}", params: queueParam, run: call.show, doc: "Describes a queue and its topics."},
	{name: "declare", route: "PUT /v1/queues/{queue}", params: slices.Concat(queueParam, limitParams), run: call.declareQueue,
		doc: "Makes a queue if there is none of that name. Limits that are given replace the queue's own."},
	{name: "subscribe", route: "PUT /v1/queues/{queue}/topics/{topic...}", params: slices.Concat(queueParam, topicParam), run: call.addTopic,
		doc: "Subscribes a queue to a topic, and makes the queue if need be."},
	{name: "removeTopic", route: "DELETE /v1/queues/{queue}/topics/{topic...}", params: slices.Concat(queueParam, topicParam), run: call.removeTopic,
		doc: "Takes one topic from a queue. What is queued stays."},
	{name: "remove", route: "DELETE /v1/queues/{queue}", params: queueParam, run: call.removeQueue,
		doc: "Deletes a queue with its topics. Only an administrator may delete one that is not empty."},

	{name: "unsubscribe", route: "POST /v1/queues/{queue}/unsubscribe", admin: true, params: queueParam, run: call.unsubscribe,
		doc: "Takes all topics from a queue. What is queued stays."},
	{name: "flush", route: "POST /v1/queues/{queue}/flush", admin: true, params: queueParam, run: call.flushQueue,
		doc: "Drops all that waits in a queue. Its reader gets a gap notice."},
	{name: "disconnect", route: "POST /v1/queues/{queue}/disconnect", admin: true, params: queueParam, run: call.disconnect,
		doc: "Ends the streams and waiting fetches of a queue."},
	{name: "status", route: "GET /v1/intebroker", admin: true, run: call.sumUp, doc: "Sums up the service."},
	{name: "publishers", route: "GET /v1/intebroker/publishers", admin: true, run: call.allPublishers, doc: "Lists the named publishers."},
	{name: "pause", route: "POST /v1/intebroker/pause", admin: true, run: call.pause, doc: "Holds back all publishers.",
		params: core.Params{core.Duration("wait").Doc("How long a publish waits before it is refused, if not the option pauseWait; 0 refuses it at once.")}},
	{name: "resume", route: "POST /v1/intebroker/resume", admin: true, run: call.resume, doc: "Lets publishers go on."},
	{name: "shutdown", route: "POST /v1/intebroker/shutdown", admin: true, run: call.shutdown, doc: "Stops the service in good order."},
	{name: "auditors", route: "GET /v1/auditors", admin: true, run: call.allAuditors, doc: "Lists the auditors' queues."},
	{name: "audit", route: "PUT /v1/auditors/{auditor}", admin: true, params: slices.Concat(auditorParam, retentionParams), run: call.audit,
		doc: "Gives an auditor a copy of every later event."},
	{name: "removeAuditor", route: "DELETE /v1/auditors/{auditor}", admin: true, params: auditorParam, run: call.dismissAuditor,
		doc: "Deletes an auditor with all that waits for it."},
}

func commandNamed(name string) command {
	return commands[slices.IndexFunc(commands, func(c command) bool { return c.name == name })]
}

// check says why a client may not give the command with these parameters.
func (c command) check(session *core.Session, args *core.Args) error {
	if c.admin {
		if err := session.Authorize(administration); err != nil {
			return err
		}
	}
	for _, role := range [...]string{"queue", "auditor"} {
		if !hasParam(c.params, role) {
			continue
		}
		if err := checkName(role, args.String(role)); err != nil {
			return args.Errorf(role, "%w", err)
		}
	}
	if !c.admin && hasParam(c.params, "queue") {
		return session.Authorize(useOf(args.String("queue")))
	}
	return nil
}

// do runs a command, and writes what it changed to the log, which the console shows.
func (q *queues) do(c command, r *core.Request) (control.Answer, error) {
	if err := c.check(r.Session, r.Args); err != nil {
		return control.Answer{}, err
	}
	answer, err := c.run(call{r, q})
	if err == nil && answer.Done != nil && answer.Done.Count > 0 {
		client, attrs := r.Session.Client(), []any{}
		if client.Principal.Name != "" {
			attrs = append(attrs, "by", client.Principal.Name)
		}
		if client.Address != "" {
			attrs = append(attrs, "address", client.Address)
		}
		q.log.Info(answer.Done.Message, attrs...)
	}
	return answer, err
}
