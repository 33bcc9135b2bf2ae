package httpapi_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/filters/ratelimit"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func TestTheContentTellsTheFormat(t *testing.T) {
	service := servetest.Start(t, servetest.Plan())
	stream := subscribeToAll(t, service)
	post := func(contentType, body string) reply {
		return send(t, service, "POST /v1/events", body, "Content-Type", contentType)
	}
	post("application/x-www-form-urlencoded", `{"n":9007199254740993}`+"\n"+`{"drop":1}`).is(200, `{"accepted":2,"dropped":1}`)
	stream.next(`"n":9007199254740993`)
	post("application/json", `<events><event><n>a</n></event><event><n>b</n></event></events>`).is(200, `{"accepted":2}`)
	stream.next(`"n":"a"`)
	stream.next(`"n":"b"`)
	post("text/csv", "Prices of today\nsymbol;price\nACME;1,5\n").is(200,
		`{"accepted":1,"warnings":["1:1: skipped \"Prices of today\"`, `read \"1,5\" as \"1.5\", and the rest likewise"]}`)
	stream.next(`"symbol":"ACME"`)
	post("text/csv", "symbol,noteACME,joined").is(200, `{"accepted":0,"warnings":[`, "--data-binary")
	post("application/json", `{}`).is(200, `{"accepted":1}`)
	var header string
	for i := range 30 {
		header += "c" + strconv.Itoa(i) + ";"
	}
	post("text/csv", header+"d\n"+strings.Repeat("1,5;", 30)+"x\n").is(200, `"and 11 more"]}`)
}

func TestABadRequestGetsItsCauseAndPlaceAndPublishesNothing(t *testing.T) {
	plan := servetest.Plan()
	plan.Limits.Event, plan.Limits.Request = 1<<10, 8<<10
	service := servetest.Start(t, plan)
	stream := subscribeToAll(t, service)
	const good = `{"n":1}` + "\n"
	post := func(body string) reply { return send(t, service, "POST /v1/events", body) }
	post(good+`{"n":}`).is(400, `{"error":{"code":"syntax"`, `"line":2,"column":6`).has("Content-Type", "application/json")
	post(good+good+`{"refuse":1}`).is(400, `"rejected"`, "it asked for it", `"line":3`)
	post("").is(400, "no body")
	post(good+`{"n":"`+strings.Repeat("x", 2000)+`"}`).is(413, "1KiB", "limits event")
	post(strings.Repeat(good, 2000)).is(413, "8KiB", "limits request")
	post(strings.Repeat("{}", 2000)).is(413, "in memory")
	sendFrom(t, service, "POST /v1/events", io.MultiReader(strings.NewReader(strings.Repeat(good, 2000)))).is(413, "limits request")
	send(t, service, "POST /v1/events", good, "Content-Encoding", "gzip").is(415, "Content-Encoding")
	send(t, service, "POST /v1/events?topic=/a", good).is(400, `"unknown-parameter"`, `\"topic\"`)
	post(`{"n":"last"}`).is(200)
	stream.next(`"n":"last"`)
}

func TestARateLimitSaysWhenToComeBack(t *testing.T) {
	service := servetest.Start(t, servetest.Plan().Configure(ratelimit.RateLimit, "rate", "1", "per", "1h"))
	send(t, service, "POST /v1/events", "{}").is(200)
	for _, line := range []string{"POST /v1/events", "POST /v1/messages"} {
		r := send(t, service, line, "<event/>", "Accept", "application/xml").is(http.StatusTooManyRequests, "rate-limited")
		if after := r.header.Get("Retry-After"); len(after) != len("3600") {
			t.Errorf("%s: Retry-After is %q", line, after)
		}
	}
}

func TestMessagesAreAnsweredInXML(t *testing.T) {
	plan := servetest.Plan()
	plan.Limits.Subscription = 1 << 10
	service := servetest.Start(t, plan)
	post := func(body string, headers ...string) reply {
		return send(t, service, "POST /v1/messages", body, headers...)
	}
	stream := post("<message><subscribe><subscription><filter/></subscription></subscribe></message>")
	stream.next(`<notifications><ready subscription="s1"/>`)

	post(`<message><protocol><echo text="&lt;"/></protocol></message>`).is(200, `<message><protocol><echoed text="&lt;"/></protocol></message>`)
	post(`<echo text="bare"/>`).is(200, `<message><protocol><echoed text="bare"/>`)
	post("<message><publish><event><n>"+strings.Repeat("x", 2000)+"</n></event></publish></message>").is(200, `<published accepted="1"/>`)
	stream.next("<notification ", "xxx")
	post(`<message><protocol><echo text="`+strings.Repeat("x", 2000)+`"/></protocol></message>`).is(413, "limits subscription")
	post("<message><protocol>\n<eco/></protocol></message>").is(400, `"unknown-tag"`, `"line":2`)
	post("<message><protocol>\n<eco/></protocol></message>", "Accept", "application/xml").is(400, `<message><error code="unknown-tag"`, `line="2"`)

	check(t, service.Close(t.Context()))
	stream.next(`<error code="closed"`, "</notifications>")
}
