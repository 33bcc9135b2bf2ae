package intebroker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

func TestASubscriberHasOneQueueAcrossItsTopics(t *testing.T) {
	s := serve(t, inMemory)
	s.subscribe("billing", "/orders", "refunds", "orders")
	s.subscribe("shipping", "orders")
	s.publish("a:orders b:/refunds c:weather d:/orders e f:orders/new")
	s.holds("billing", "a b d")
	s.holds("shipping", "a d")

	must(t, s.RemoveTopic(s.ctx, "billing", "orders"))
	s.publish("g:orders h:refunds")
	s.holds("billing", "a b d h")
	equal(t, s.status().Topics, 2)
}

func TestOverlappingPatternsGiveOneCopy(t *testing.T) {
	s := serve(t, inMemory)
	s.subscribe("q", "eu/*", "eu/de", "**")
	s.publish("a:eu/de b:eu/fr a:eu/de c:us")
	s.holds("q", "a b a c")
}

func TestARecipientGetsItsEventAlone(t *testing.T) {
	s := serve(t, inMemory)
	s.subscribe("billing", "orders")
	live, err := s.client.Subscribe(s.ctx, servetest.All)
	must(t, err)
	s.publish("a:orders>clerk b:orders>billing c:orders")
	s.holds("clerk", "a")
	s.holds("billing", "b c")
	n, err := live.Next(s.ctx)
	must(t, err)
	equal(t, n.Events[0].ID, "c")
}

func TestARecipientThatCannotHaveAQueueRefusesOnlyItsPublish(t *testing.T) {
	s := serve(t, inMemory+`<services><service use="mailbox" mailboxes="2"/></services>`)
	refused(t, s.try("a>one b>"+strings.Repeat("x", 256)), core.CodeBadValue, "event 2", "1 to 255 bytes")
	refused(t, s.try("a>bell\a"), core.CodeBadValue, "control characters")
	refused(t, s.try("a>one b>two c>one d>three"), core.CodeTooLarge, "event 4", `"mailboxes"`)
	s.holds("one", "no such mailbox")
	s.publish("a>one b>two c>one")
	refused(t, s.Subscribe(s.ctx, "three", "t"), core.CodeTooLarge, `"mailboxes"`)
	s.holds("one", "a c")
	equal(t, s.metric("commits_failed_total"), 0)
	equal(t, s.status().Topics, 0)
}

func TestWhatIsNotAcknowledgedOutlastsADisconnectAndARestart(t *testing.T) {
	dir := t.TempDir()
	s := serve(t, onDisk(dir))
	s.subscribe("billing", "orders", "refunds", "old")
	must(t, s.RemoveTopic(s.ctx, "billing", "old"))
	s.publish("a:orders b:refunds")
	reader := s.dial()
	consumer, err := reader.Queue("billing").Consume(s.ctx)
	must(t, err)
	n, err := consumer.Next(s.ctx)
	must(t, err)
	equal(t, n.Subscription, "billing")
	consumer.Ack(n.Cursor)
	must(t, consumer.Flush(s.ctx))
	must(t, reader.Close())
	s.publish("c:orders")
	s.stop()

	s = serve(t, onDisk(dir))
	s.publish("d:refunds e:old")
	s.holds("billing", "b c d")
	s.stop()

	s = serve(t, onDisk(dir)+`<pack use="intebroker" loadTopics="false"/>`)
	s.publish("f:orders")
	s.holds("billing", "b c d")
	says(t, s.log.String(), "loadTopics is off", "topics=2")
	s.stop()
	equal(t, serve(t, onDisk(dir)).status().Topics, 0)
}

func TestAnySubscriptionCanFeedAQueue(t *testing.T) {
	s := serve(t, inMemory+`<subscribe name="all-refunds">
	  <subscription><topic>refunds</topic></subscription><notification><queue name="billing"/></notification></subscribe>`)
	s.subscribe("billing", "orders")
	feed, err := s.client.Subscribe(s.ctx, `<subscribe><subscription><filter><EQ name="@id" value="b"/></filter></subscription>
	  <notification><queue name="billing" maxCount="3"/></notification></subscribe>`)
	must(t, err)
	s.publish("a:orders b c:refunds d")
	s.holds("billing", "a b c")
	s.publish("b")
	s.holds("billing", "gap(1) b c b")

	feed.Close()
	s.AwaitSubscriptions(t, 2)
	must(t, s.Remove(s.ctx, "billing"))
	s.publish("b e:refunds f:orders")
	s.holds("billing", "e")
}

func TestBadQueuePoliciesAreRefusedInPlace(t *testing.T) {
	s := serve(t, inMemory)
	for policy, want := range map[string]string{
		`<queue/>`:                            "name",
		`<queue name="a&#9;b"/>`:              "control characters",
		`<queue name="q" maxDeliveries="2"/>`: "given together",
		`<queue name="q" maxDeliveries="2" deadLetter="q"/>`: "its own dead letters",
	} {
		_, err := s.client.Subscribe(s.ctx, "<subscribe><subscription><filter/></subscription><notification>\n"+policy+"</notification></subscribe>")
		if err == nil {
			t.Fatalf("%s was taken", policy)
		}
		says(t, err.Error(), "2:", want)
	}
	equal(t, s.status().Queues, 0)
}

func TestWhatFailsTooOftenMovesToTheDeadLetterQueue(t *testing.T) {
	s := serve(t, inMemory)
	must(t, s.Declare(s.ctx, "work", "maxDeliveries", "1", "deadLetter", "failed"))
	s.subscribe("work", "jobs") // which must leave the limits alone, as must a recipient
	s.publish("a:jobs b>work")
	work := s.client.Queue("work")
	leased, err := work.Lease(s.ctx, 1, 1e9)
	must(t, err)
	must(t, work.Reject(s.ctx, "no good", 0, leased[0].Cursor))
	s.holds("work", "b")
	s.answers(200, "GET /v1/queues/failed/events", `"@id":"a"`, "no good")
}

func TestOutputFiltersApplyToTopicsAndRecipients(t *testing.T) {
	s := serve(t, inMemory+`<outputFilters><filter use="remove" name="card"/></outputFilters>`)
	s.subscribe("q", "orders")
	s.ask(200, "POST /v1/events", `{"@topic":"orders","card":"4111","total":12}`)
	s.ask(200, "POST /v1/events", `{"@recipient":"q","card":"4111","total":12}`)
	if reply, _ := s.ask(200, "GET /v1/queues/q/events", ""); strings.Contains(reply, `"card"`) || strings.Count(reply, `"total":12`) != 2 {
		t.Errorf("got %s", reply)
	}
}

func TestAnOutputFilterThatFailsLeavesARecipientAGap(t *testing.T) {
	picky := core.OutputFilter{Name: "picky", New: func(*core.Setup) (core.Release, error) {
		return func(to *core.Subscription, events []*core.Event) ([]*core.Event, error) {
			switch to.ID() + " " + events[0].ID {
			case "q withheld":
				return nil, nil
			case "q broken":
				return events, core.Errorf(core.CodeBadValue, "cannot read it")
			}
			return events, nil
		}, nil
	}}
	s := serve(t, inMemory+`<outputFilters><filter use="picky"/></outputFilters>`, picky)
	s.publish("a>q withheld>q broken>q b>q withheld>other")
	s.holds("q", "a gap(1) b")
	s.holds("other", "withheld")
	s.answers(200, "GET /v1/queues/q/events", "picky", "cannot read it")
}

func TestFlushUnsubscribeAndRemove(t *testing.T) {
	s := serve(t, inMemory)
	s.subscribe("q", "x", "y")
	s.subscribe("other", "x")
	s.publish("a:x b:y")
	dropped, err := s.Flush(s.ctx, "q")
	must(t, err)
	equal(t, dropped, 2)
	s.publish("c:x")
	removed, err := s.Unsubscribe(s.ctx, "q")
	must(t, err)
	equal(t, removed, 2)
	s.publish("d:x e:y")
	s.holds("q", "gap(2) c")
	s.holds("other", "a c d")

	must(t, s.Remove(s.ctx, "other"))
	s.publish("f:x")
	s.holds("other", "no such mailbox")
	s.AwaitSubscriptions(t, 0)
	_, err = s.Flush(s.ctx, "other")
	refused(t, err, core.CodeNotFound, `no queue "other"`)
	says(t, s.log.String(), `flushed 2 notifications from \"q\"`, "address=127.0.0.1:")
}

func TestDisconnectEndsTheReaderAndLosesNothing(t *testing.T) {
	s := serve(t, inMemory)
	s.publish("a>q")
	consumer, err := s.dial().Queue("q").Consume(s.ctx)
	must(t, err)
	_, err = consumer.Next(s.ctx)
	must(t, err)
	queues, err := s.Queues(s.ctx)
	must(t, err)
	says(t, fmt.Sprint(queues[0].Connected, " ", queues[0].Address), "true 127.0.0.1:")
	equal(t, s.metric("queue_readers"), 1)

	ended, err := s.Disconnect(s.ctx, "q")
	must(t, err)
	equal(t, ended, 1)
	_, err = consumer.Next(s.ctx)
	refused(t, err, control.CodeDisconnected, "an administrator")
	equal(t, s.status().Subscribers, 0)
	s.answers(200, "GET /v1/queues/q/events", `"@id":"a"`)
}

func TestAFailedCommitLeavesTopicsAsTheyWere(t *testing.T) {
	data := newFlakyStore()
	s := serve(t, flaky, data.pack())
	s.subscribe("q", "kept")
	must(t, s.Audit(s.ctx, "old"))
	data.failing.Store(true)
	for _, err := range []error{
		s.Subscribe(s.ctx, "q", "new"), s.Subscribe(s.ctx, "fresh", "new"), s.RemoveTopic(s.ctx, "q", "kept"), s.Remove(s.ctx, "q"),
		s.try("lost:kept lost>clerk"), s.Audit(s.ctx, "new"), s.RemoveAuditor(s.ctx, "old"),
	} {
		refused(t, err, core.CodeCommitFailed)
	}
	data.failing.Store(false)
	s.publish("a:kept b:new")
	s.stop()
	s = serve(t, flaky, data.pack())
	s.publish("c:kept d:new")
	s.holds("q", "a c")
	equal(t, waiting(t, s.broker(), "auditor/old"), "a b c d")
	equal(t, s.status().Queues, 1)
}

func TestNewOptionsKeepTopicsAndThePause(t *testing.T) {
	s := serve(t, inMemory)
	s.subscribe("q", "x")
	must(t, s.Pause(s.ctx, 0))
	must(t, s.running.Reload(s.ctx, configtest.File, document(inMemory+`<pack use="intebroker" format="text"/>`)))
	equal(t, s.status().Format, "text")
	refused(t, s.try("a:x"), core.CodeUnavailable, "paused")
	must(t, s.Resume(s.ctx))
	s.publish("b:x")
	s.holds("q", "b")
}

func TestThePackCanBeTakenOutAndPutBackWhileTheBrokerRuns(t *testing.T) {
	s := serve(t, inMemory)
	s.subscribe("q", "x")
	without := strings.Replace(string(document(inMemory)), `<pack use="kit"/>`,
		`<services><service use="mailbox"/></services><subscription><plugin use="topic"/></subscription>`, 1)
	must(t, s.running.Reload(s.ctx, configtest.File, []byte(without)))
	s.publish("a:x")
	refused(t, s.try("b>q"), core.CodeRejected, "no queues")
	must(t, s.running.Reload(s.ctx, configtest.File, document(inMemory)))
	s.publish("c:x")
	s.holds("q", "gap(-1) c")
}

func TestTextOnlyRefusesBinaryContent(t *testing.T) {
	const bytesInside = `<event><attribute name="scan" type="bytes" value="00ff"/></event>`
	serve(t, inMemory).ask(200, "POST /v1/events", bytesInside)
	s := serve(t, inMemory+`<pack use="intebroker" format="text"/>`)
	s.ask(200, "POST /v1/events", `{"@body":"grüß","n":1.5,"list":[true,{"a":"b"}]}`)
	for event, want := range map[string]string{bytesInside: `\"scan\" holds bytes`, `{"@bodyBase64":"/w=="}`: "not UTF-8", `{"@bodyBase64":"YQBi"}`: "not UTF-8"} {
		reply, _ := s.ask(400, "POST /v1/events", event)
		says(t, reply, "text only", want)
	}
}

func TestLongAndOddNamesWork(t *testing.T) {
	dir := t.TempDir()
	s := serve(t, onDisk(dir))
	queue, long := ` a/<b>&"é `, strings.Repeat("long/", 200)+"\tend "
	s.subscribe(queue, long, "//x")
	s.subscribe(" a", `<b>&"é /`+"/x")
	s.stop()
	s = serve(t, onDisk(dir))
	s.Publish(t, &core.Event{ID: "a", Topic: long}, &core.Event{ID: "b", Topic: "//x"}, &core.Event{ID: "c", Topic: "/x"})
	s.holds(queue, "a b")
	topics, err := s.Topics(s.ctx)
	must(t, err)
	equal(t, topics[2].Queue+"|"+topics[2].Topic, queue+"|"+long)
	refused(t, s.Subscribe(s.ctx, "q", "/"), core.CodeBadValue, "1 to 4096 bytes")
	refused(t, s.Subscribe(s.ctx, "q", "a/**/b"), core.CodeBadValue, "last segment")
}

func TestTheTableOfTopicsIsBounded(t *testing.T) {
	s := serve(t, inMemory+`<services><service use="queues" memory="200"/></services>`)
	s.subscribe("q", "x")
	refused(t, s.Subscribe(s.ctx, "other", strings.Repeat("y", 200)), core.CodeOverflow, `<service use="queues" memory>`)
	equal(t, s.status().Queues, 1)
}

func TestATopicWhoseSubscriptionHasEndedIsListedSoAndCanBeRenewed(t *testing.T) {
	s := serve(t, inMemory)
	s.subscribe("q", "x")
	s.Subscription("queue/q/x").Close()
	s.answers(200, "GET /v1/queues/q", `"fault":"closed"`)
	s.subscribe("q", "x")
	s.publish("a:x")
	s.holds("q", "a")
}
