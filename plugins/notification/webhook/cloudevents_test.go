package webhook_test

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/cloudevents"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/notification/webhook"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
)

const (
	withCodec = `<codecs><codec use="cloudevents"/></codecs>`
	order     = `{"id":"7","specversion":"1.0","source":"/shop","type":"order.placed","subject":"a b","data":{"total":9007199254740993}}`
)

func post(t *testing.T, s *dt.Site, body string, headers ...string) string {
	t.Helper()
	response := s.Request("POST", "/v1/events", body, headers...)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	ct.Must(t, err)
	return response.Status[:4] + string(reply)
}

// replies answers the next request, whatever its body.
func (r receiver) replies(status int, headers ...string) call {
	r.t.Helper()
	c := r.next()
	c.answer <- func(w http.ResponseWriter) {
		for ; len(headers) > 0; headers = headers[2:] {
			w.Header().Set(headers[0], headers[1])
		}
		w.WriteHeader(status)
	}
	return c
}

func TestACloudEventIsFilteredByItsDataAndComesOutByEveryWay(t *testing.T) {
	structured, binary, batched := receive(t), receive(t), receive(t)
	s := dt.Start(t, withCodec+dt.Pull+allowing(structured.URL, binary.URL, batched.URL), webhook.Webhook, cloudevents.Codec)
	s.Put("structured", hook(structured.URL, `format="cloudevents"`, ""))
	s.Put("binary", hook(binary.URL, `format="cloudevents-binary"`, ""))
	s.Put("batched", hook(batched.URL, `format="cloudevents-batch"`, ""))
	s.Put("a", dt.Pulled(`<filter><GT name="total" value="9007199254740992"/><EQ name="@ce.subject" value="a b"/></filter>`, ""))
	live := s.Request("GET", "/v1/subscribe?format=cloudevents&where=@ce.type=order.placed", "")
	defer live.Body.Close()

	ct.Says(t, post(t, s, "["+order+",\n{}]", "Content-Type", "application/cloudevents-batch+json"), "400 ", "lacks the required", `"line":2`)
	ct.Says(t, post(t, s, order, "Content-Type", "application/cloudevents+xml"), "415 ")
	ct.Says(t, post(t, s, order, "Content-Type", "application/cloudevents+json"), `200 {"accepted":1}`)
	ct.Says(t, post(t, s, "", "ce-specversion", "1.0", "ce-id", "8", "ce-source", "/shop", "ce-type", "ping"), `200 {"accepted":1}`)

	c := structured.replies(204)
	ct.Equal(t, c.Header.Get("Content-Type")+" "+c.body, "application/cloudevents+json; charset=utf-8 "+order)
	ct.Equal(t, batched.replies(200).body, "["+order+"]")
	c = binary.replies(202)
	ct.Equal(t, c.Header.Get("Content-Type")+" "+c.Header.Get("ce-subject")+" "+c.body, `application/json a%20b {"total":9007199254740993}`)
	lines := bufio.NewScanner(live.Body)
	lines.Scan()
	lines.Scan()
	ct.Says(t, lines.Text(), `"events":[`+order+`]`)
	ct.Equal(t, s.Fetch("subscriptions/a/events").String(), "7")
	s.Do("GET", at+"/events?format=cloudevents", "", 200, `"events":[`+order+`]`)
	s.Do("GET", at+"/events?format=cloudevents&lease=1s", "", 200, `"events":[`+order+`]`)
	s.Do("GET", at+"/events?format=avro", "", 400, "json or cloudevents")
}

func TestEachEventOfAMatchAndEachGapIsACloudEvent(t *testing.T) {
	r := receive(t)
	body := `<subscription><plugin use="then"/></subscription>`
	s := dt.Start(t, body+allowing(r.URL), webhook.Webhook, correlation.Then)
	s.Put("a", strings.Replace(hook(r.URL, `format="cloudevents" maxCount="1"`, ""), "<filter/>",
		`<then><filter><EQ name="k" value="x"/></filter><filter><EQ name="k" value="y"/></filter></then>`, 1))
	s.Emit("x y x y")
	ct.Says(t, r.replies(200).body, `"type":"espalier.gap"`, `"data":{"subscription":"a","gap":1,"reason":`)
	ct.Says(t, r.replies(200).body, `"id":"x"`)
	ct.Says(t, r.replies(200).body, `"id":"y"`)
	drained(t, s)
}

func TestTheRulesOfCloudEventsWebhooksAreKept(t *testing.T) {
	r := receive(t)
	s := dt.Start(t, allowing(r.URL), webhook.Webhook)
	s.Put("a", hook(r.URL, `format="cloudevents" origin="events.example" backoff="1s" maxBackoff="1s"`, ""))
	s.Emit("1 2")
	asked := r.replies(200, "WebHook-Allowed-Origin", "other.example")
	ct.Equal(t, asked.Method+" "+asked.Header.Get("WebHook-Request-Origin"), "OPTIONS events.example")
	pauses(t, s, time.Second)
	ct.Equal(t, r.replies(200, "WebHook-Allowed-Origin", "*").Method, "OPTIONS")
	sent := r.replies(307, "Location", "/elsewhere")
	ct.Equal(t, sent.Method+" "+sent.Header.Get("WebHook-Request-Origin"), "POST events.example")
	pauses(t, s, time.Second)
	ct.Equal(t, r.replies(429, "Retry-After", s.Clock.Now().Add(time.Hour).Format(http.TimeFormat)).RequestURI, "/")
	s.Clock.AwaitAlarms(t, 1)
	s.Clock.Advance(time.Hour - 1)
	ct.Equal(t, s.Clock.Alarms(), 1)
	s.Clock.Advance(1)
	r.replies(200)
	r.replies(410)
	servetest.Await(t, "the courier to stop", func() bool { return strings.Contains(s.Log.String(), "receiver is gone") })
	ct.Equal(t, s.Clock.Alarms(), 0)
	ct.Says(t, s.Log.String(), "did not allow the origin events.example")
	s.Do("GET", at, "", 200, `"waiting":1,`)
}

func TestOneServiceDeliversCloudEventsToAnother(t *testing.T) {
	far := dt.Start(t, withCodec+dt.Pull, cloudevents.Codec)
	far.Put("a", dt.Pulled("<filter/>", ""))
	s := dt.Start(t, withCodec+allowing(far.URL), webhook.Webhook, cloudevents.Codec)
	s.Put("a", hook(far.URL+"/v1/events", `format="cloudevents" origin="near.example"`, ""))
	post(t, s, order, "Content-Type", "application/cloudevents+json")
	drained(t, s)
	far.Do("GET", at+"/events?format=cloudevents", "", 200, order)
}
