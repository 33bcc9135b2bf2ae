package httpapi

import (
	"net/http"
	"net/url"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/web"
)

func subscribe(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	limits := session.Broker().Limits()
	query, err := web.Query(r, "topic", "where", "subscription", "lastEventId", "format")
	if err != nil {
		return err
	}
	format, err := web.QueryFormat(query, session.Broker())
	if err != nil {
		return err
	}
	text, err := subscriptionText(r, query, limits)
	if err != nil {
		return err
	}
	source, err := parser.Subscription("", text, limits)
	if err != nil {
		return err
	}
	subscription, err := session.Subscribe(r.Context(), source)
	if err != nil {
		return err
	}
	stream := web.OpenStream(w, r)
	// With an id from the start, an EventSource shows that it is reconnecting even if it was never notified.
	stream.Send(core.Cursor{Epoch: session.Broker().Node()}.String(), web.AppendReady(nil, subscription.ID()))
	if r.Header.Get("Last-Event-ID") != "" || query.Get("lastEventId") != "" {
		stream.Send("", parser.AppendNotificationJSON(nil, core.Notification{
			Subscription: subscription.ID(), Gap: core.UnknownCount, Reason: "reconnected",
		}))
	}
	stream.End(relay(stream, subscription, format, web.WantsEvents(r)))
	return nil
}

// relay sends notifications until the subscription ends or the client goes, and returns why it stopped.
func relay(stream *web.Stream, from *core.Subscription, format web.NotificationWriter, withIDs bool) error {
	const mostAtOnce, longestKept = 32, 64 << 10
	ready, room := from.Ready(), make([]core.Notification, 0, mostAtOnce)
	var line []byte
	for stream.Err() == nil {
		taken, err := from.Take(room)
		if err == nil && len(taken) == 0 {
			err = stream.Await(ready)
		}
		if err != nil {
			return err
		}
		for _, n := range taken {
			id := ""
			if withIDs {
				id = n.Cursor.String()
			}
			line = format(line[:0], n)
			stream.Send(id, line)
		}
		if clear(taken); cap(line) > longestKept {
			line = nil
		}
	}
	return stream.Err()
}

func subscriptionText(r *http.Request, query url.Values, limits core.Limits) ([]byte, error) {
	body, err := web.ReadText(r, limits.Subscription, "subscription")
	if err != nil {
		return nil, err
	}
	var given [][]byte
	if len(body) > 0 {
		given = append(given, body)
	}
	for _, text := range query["subscription"] {
		given = append(given, []byte(text))
	}
	if query.Has("topic") || query.Has("where") || len(given) == 0 && r.Method != http.MethodPost {
		text, err := shorthand(query["topic"], query["where"], limits)
		if err != nil {
			return nil, err
		}
		given = append(given, text)
	}
	if len(given) != 1 {
		return nil, core.Errorf(core.CodeBadStructure, "give one subscription: as the body, as ?subscription=, or as ?topic= and ?where=")
	}
	return given[0], nil
}

// shorthand returns the subscription to the events that meet all the conditions and have any of the topics.
func shorthand(topics, conditions []string, limits core.Limits) ([]byte, error) {
	if len(topics) == 0 {
		topics = []string{""}
	}
	union, size := core.NewElement("subscription"), 0
	for _, topic := range topics {
		text, err := parser.Shorthand(topic, conditions)
		if err != nil || len(topics) == 1 {
			return text, err
		}
		if size += len(text); size > limits.Subscription {
			return nil, web.TooLarge(limits.Subscription, "subscription")
		}
		one, err := parser.Document("", text, limits)
		if err != nil {
			return nil, err
		}
		union.Add(one.Children...)
	}
	return parser.AppendElement(nil, union), nil
}
