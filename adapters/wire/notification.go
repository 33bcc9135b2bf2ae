package wire

import (
	"encoding/binary"
	"math"

	"github.com/espalier-pubsub/espalier/core"
)

// A notification is a byte of these flags, the parts that they announce, a count of events, and the events.
const (
	hasEpoch = 1 << iota // else that of the cursor before it in the frame
	hasCursor
	hasGap
	isUnobserved
	unknownFlags
)

// AppendNotifications appends a Notify frame. A notification that would not fit one is sent as a gap notice.
func AppendNotifications(dst []byte, channel uint64, notifications []core.Notification) []byte {
	dst, start := Begin(dst, Notify)
	dst = binary.AppendUvarint(dst, channel)
	epoch := ""
	for i := range notifications {
		n, before := &notifications[i], len(dst)
		if dst = appendNotification(dst, n, epoch); len(dst)-start > MaxPayload/2 {
			n = &core.Notification{Gap: 1, Reason: "too large for the binary protocol"}
			dst = appendNotification(dst[:before], n, epoch)
		}
		if n.Cursor != (core.Cursor{}) {
			epoch = n.Cursor.Epoch
		}
	}
	return Finish(dst, start)
}

func appendNotification(dst []byte, n *core.Notification, epoch string) []byte {
	flags := len(dst)
	dst = append(dst, 0)
	if n.Cursor != (core.Cursor{}) {
		if n.Cursor.Epoch != epoch {
			dst[flags] |= hasEpoch
			dst = appendText(dst, n.Cursor.Epoch)
		}
		dst[flags] |= hasCursor
		dst = binary.AppendUvarint(dst, n.Cursor.Position)
	}
	if n.Gap != 0 {
		dst[flags] |= hasGap
		dst = appendText(binary.AppendUvarint(dst, Signed(n.Gap)), n.Reason)
	}
	if n.Unobserved {
		dst[flags] |= isUnobserved
	}
	dst = binary.AppendUvarint(dst, uint64(len(n.Events)))
	for _, e := range n.Events {
		dst = AppendEvent(dst, e)
	}
	return dst
}

// Notifications reads those of one Notify frame, from after its channel.
type Notifications struct {
	Payload
	epoch string
}

// receiving are the limits of a client, which takes whatever the server was configured to take.
var receiving = core.Limits{Depth: 100_000, Attributes: math.MaxInt32}

// Next reads a notification, all but its Subscription.
func (p *Notifications) Next() (n core.Notification) {
	flags := p.Uint()
	if flags >= unknownFlags {
		p.fail(ErrMalformed)
	}
	if flags&hasEpoch != 0 {
		p.epoch = string(p.text())
	}
	if flags&hasCursor != 0 {
		n.Cursor = core.Cursor{Epoch: p.epoch, Position: p.Uint()}
	}
	if flags&hasGap != 0 {
		n.Gap, n.Reason = p.Int(), string(p.text())
	}
	n.Unobserved = flags&isUnobserved != 0
	for count := p.Uint(); count > 0 && p.Err == nil; count-- {
		e, err := core.DecodeEvent(p.EventBytes(), &receiving)
		if err != nil {
			p.fail(err)
		}
		n.Events = append(n.Events, e)
	}
	return n
}
