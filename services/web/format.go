package web

import (
	"net/url"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// NotificationWriter appends a notification as one line, without a newline.
type NotificationWriter func(dst []byte, n core.Notification) []byte

// QueryFormat returns the writer of JSON notifications whose events are as the query's format asks: "json", which is
// the default, or the NAME of a codec that writes application/NAME+json.
func QueryFormat(query url.Values, broker *core.Broker) (NotificationWriter, error) {
	wanted, known := query.Get("format"), []string{"json"}
	if !query.Has("format") || wanted == known[0] {
		return parser.AppendNotificationJSON, nil
	}
	for _, format := range broker.Formats() {
		name, isJSON := strings.CutSuffix(strings.TrimPrefix(format.MediaType, "application/"), "+json")
		if !isJSON || format.Append == nil {
			continue
		}
		if known = append(known, name); name == wanted {
			return func(dst []byte, n core.Notification) []byte {
				return parser.AppendNotificationJSONWith(dst, n, format.Append)
			}, nil
		}
	}
	return nil, core.Errorf(core.CodeBadValue, "this service writes events in the format %s, not %s; a <codec> adds others", strings.Join(known, " or "), core.Quote(wanted))
}
