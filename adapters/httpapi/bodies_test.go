package httpapi_test

import (
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/cloudevents"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/codec/lines"
)

func TestTheCharsetOfARequestIsHonoured(t *testing.T) {
	service := servetest.Start(t, servetest.Plan().With(lines.Codec, cloudevents.Codec))
	const declaration = `<?xml version="1.0" encoding="ISO-8859-1"?>`
	for charset, word := range map[string]string{"ISO-8859-1": "Z\xfcrich", "utf-8": "Zürich"} {
		post := func(path, mediaType, body string, headers ...string) reply {
			return send(t, service, "POST /v1/"+path, body, append(headers, "Content-Type", mediaType+"; charset="+charset)...)
		}
		stream := post("subscribe", "text/xml", declaration+`<filter><EQ name="line" value="`+word+`"/></filter>`)
		stream.next(`"ready"`)
		post("events", "application/json", `{"line":"`+word+`"}`).is(200)
		post("events", lines.MediaType, word+"\n").is(200)
		post("messages", "text/xml", declaration+`<publish><event><line>`+word+`</line></event></publish>`).is(200)
		post("events", "application/json", `{"line":"`+word+`"}`, "ce-specversion", "1.0", "ce-id", "1", "ce-source", "s", "ce-type", "t").is(200)
		for range 3 {
			stream.next(`"line":"Zürich"`)
		}
		stream.next(`"line":"Zürich"`, "application/json; charset=utf-8")
		post("messages", "text/xml", `<echo text="`+word+`"/>`).is(200, `text="Zürich"`)
	}
	send(t, service, "POST /v1/subscribe", `<require>ü</require>`, "Content-Type", "text/xml; charset=ISO-8859-1").is(400, "but the text is UTF-8")
	send(t, service, "POST /v1/messages", `<echo/>`, "Content-Type", "text/xml; charset=EBCDIC").is(400, "not supported")
}

const formType = "multipart/form-data; boundary=cut"

func formPart(file, contentType, content string) string {
	return "--cut\r\nContent-Disposition: form-data; name=\"f\"; filename=\"" + file + "\"\r\nContent-Type: " + contentType + "\r\n\r\n" + content + "\r\n"
}

func form(parts ...string) string { return strings.Join(parts, "") + "--cut--\r\n" }

func TestTheFilesOfAFormArePublishedTogetherOrNotAtAll(t *testing.T) {
	service := servetest.Start(t, servetest.Plan().With(lines.Codec, cloudevents.Codec))
	stream := subscribeToAll(t, service)
	upload := func(body string, headers ...string) reply {
		return send(t, service, "POST /v1/events", body, append(headers, "Content-Type", formType)...)
	}
	table, unchosen := formPart("a.csv", "application/vnd.ms-excel", "n;m\r\n1,5;x\r\n"), formPart("", "application/octet-stream", "")

	upload(form(table, formPart("b.json", "application/json", "{}\n{\"refuse\":1}"))).is(400, `"file":"b.json","line":2`)
	upload(form(table, "--cut\r\nContent-Disposition: form-data; name=\"topic\"\r\n\r\n/quotes\r\n")).is(400, `field \"topic\" is no file`)
	upload(form(unchosen)).is(400, "has no file")
	upload(form(formPart(strings.Repeat("x", 2000), "text/csv", "a\n1"))).is(413, "file name")
	whole := table + formPart("c.log", "application/octet-stream", "one line\n")
	for end := len("--cut\r\n"); end <= len(whole)+len("--cut-"); end++ {
		upload(form(whole)[:end]).is(400)
	}
	send(t, service, "POST /v1/events", form(table), "Content-Type", "multipart/form-data").is(400, "no boundary")
	send(t, service, "POST /v1/events", "file=a.csv", "Content-Type", "application/x-www-form-urlencoded").is(400, "enctype=")
	send(t, service, "POST /v1/subscribe", form(table), "Content-Type", formType).is(415, "--data-binary")

	upload(strings.TrimSpace(form(unchosen, whole))).is(200, `{"accepted":2,"warnings":["a.csv:1:1: `)
	stream.next(`"n":"1.5"`)
	stream.next(`"line":"one line"`)
	upload(form(table), "ce-specversion", "1.0", "ce-id", "1", "ce-source", "s", "ce-type", "t").is(200)
	stream.next(`"@contentType":"multipart/form-data`)
}
