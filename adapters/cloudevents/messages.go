package cloudevents

import (
	"net/http"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Message is the headers and body of an HTTP request or response.
type Message struct {
	Header http.Header
	Body   []byte
}

// Structured returns a message for each event of a notification, with the event in its body.
func Structured(n core.Notification) (messages []Message) {
	for _, e := range eventsOf(n) {
		messages = append(messages, structuredMessage(e))
	}
	return messages
}

// Binary returns a message for each event of a notification, with the context in its headers and the data as its
// body. An event with no data, which a webhook may not send so, is structured; and so is one whose data would be
// taken for the event.
func Binary(n core.Notification) (messages []Message) {
	for _, e := range eventsOf(n) {
		c := convert(e)
		contentType := c.context.text(contentTypeName)
		if contentType == "" && c.form == formJSON {
			contentType = web.JSON
		}
		if len(c.data) == 0 || isEnvelopeType(contentType) {
			messages = append(messages, structuredMessage(e))
			continue
		}
		header := http.Header{}
		if contentType != "" {
			header.Set("Content-Type", contentType)
		}
		for _, f := range c.context.without(contentTypeName) {
			header.Set(headerPrefix+f.Name, percentEncode(f.Value.String(), `"%`))
		}
		messages = append(messages, Message{header, c.data})
	}
	return messages
}

// Batched returns one message with all the events of a notification.
func Batched(n core.Notification) []Message {
	body := []byte{'['}
	for i, e := range eventsOf(n) {
		if i > 0 {
			body = append(body, ',')
		}
		body = appendStructured(body, e)
	}
	return []Message{envelope(batchType, append(body, ']'))}
}

func structuredMessage(e *core.Event) Message {
	return envelope(structuredType, appendStructured(nil, e))
}

func envelope(mediaType string, body []byte) Message {
	return Message{http.Header{"Content-Type": {mediaType + "; charset=utf-8"}}, body}
}

// eventsOf makes an event of a notice that has none, since a receiver of CloudEvents can be told in no other way.
func eventsOf(n core.Notification) []*core.Event {
	if n.Gap == 0 && len(n.Events) > 0 {
		return n.Events
	}
	notice := &core.Event{ID: n.Cursor.String(), Topic: "espalier.notification", Fields: []core.Field{text("subscription", n.Subscription)}}
	if n.Gap != 0 {
		notice.Topic = "espalier.gap"
		notice.Fields = append(notice.Fields, core.Field{Name: "gap", Value: core.IntValue(n.Gap)}, text("reason", n.Reason))
	}
	return append([]*core.Event{notice}, n.Events...)
}
