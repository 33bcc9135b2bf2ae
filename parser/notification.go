package parser

import (
	"bytes"
	"strconv"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
)

var (
	eventJSON = memoOf(appendEventJSON)
	eventXML  = memoOf(appendEventXML)

	drafts = sync.Pool{New: func() any { return new([]byte) }}
)

// memoOf caches an encoding on each event. It is drafted in a pooled buffer, so the event keeps no spare room.
func memoOf(write func([]byte, *core.Event) []byte) *core.Memo[[]byte] {
	return core.NewMemo(func(e *core.Event) []byte {
		draft := drafts.Get().(*[]byte)
		defer drafts.Put(draft)
		*draft = write((*draft)[:0], e)
		return bytes.Clone(*draft)
	})
}

// AppendNotificationJSON appends n as one line of JSON, without a newline. Each event is encoded once, however
// many notifications hold it.
func AppendNotificationJSON(dst []byte, n core.Notification) []byte {
	return AppendNotificationJSONWith(dst, n, func(dst []byte, e *core.Event) []byte { return append(dst, eventJSON.Of(e)...) })
}

// AppendNotificationJSONWith is [AppendNotificationJSON] with another writer of events, which must write one line of JSON.
func AppendNotificationJSONWith(dst []byte, n core.Notification, appendEvent func([]byte, *core.Event) []byte) []byte {
	dst = AppendStringJSON(append(dst, `{"subscription":`...), n.Subscription)
	if n.Cursor != (core.Cursor{}) {
		dst = append(n.Cursor.Append(append(dst, `,"cursor":"`...)), '"')
	}
	if n.Gap != 0 {
		dst = strconv.AppendInt(append(dst, `,"gap":`...), n.Gap, 10)
	}
	if n.Gap != 0 || n.Reason != "" {
		dst = AppendStringJSON(append(dst, `,"reason":`...), n.Reason)
	}
	if n.Deliveries != 0 {
		dst = strconv.AppendInt(append(dst, `,"deliveries":`...), int64(n.Deliveries), 10)
	}
	if n.Gap == 0 || len(n.Events) > 0 {
		dst = append(dst, `,"events":[`...)
		for _, e := range n.Events {
			dst = appendEvent(appendComma(dst), e)
		}
		dst = append(dst, ']')
	}
	if n.Unobserved {
		dst = append(dst, `,"unobserved":true`...)
	}
	return append(dst, '}')
}

// AppendNotificationXML appends n as a <notification> round its events, without a newline. Its attributes are
// named as the keys of [AppendNotificationJSON].
func AppendNotificationXML(dst []byte, n core.Notification) []byte {
	dst = appendXMLAttr(append(dst, "<notification"...), "subscription", n.Subscription)
	if n.Cursor != (core.Cursor{}) {
		dst = append(n.Cursor.Append(append(dst, ` cursor="`...)), '"')
	}
	if n.Gap != 0 {
		dst = appendXMLAttr(dst, "gap", strconv.FormatInt(n.Gap, 10))
	}
	if n.Gap != 0 || n.Reason != "" {
		dst = appendXMLAttr(dst, "reason", n.Reason)
	}
	if n.Deliveries != 0 {
		dst = appendXMLAttr(dst, "deliveries", strconv.Itoa(n.Deliveries))
	}
	if n.Unobserved {
		dst = append(dst, ` unobserved="true"`...)
	}
	if len(n.Events) == 0 {
		return append(dst, "/>"...)
	}
	dst = append(dst, '>')
	for _, e := range n.Events {
		dst = append(dst, eventXML.Of(e)...)
	}
	return append(dst, "</notification>"...)
}
