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
	hasName // else that of the notification before it in the frame, or of the channel
	hasDeliveries
	unknownFlags
)

// AppendNotifications appends a frame of them for a channel, which has the name of one subscription; a mailbox
// may hold those of others too. A notification that would not fit a frame is sent as a gap notice.
func AppendNotifications(dst []byte, kind Kind, channel uint64, name string, notifications []core.Notification) []byte {
	dst, start := Begin(dst, kind)
	dst = binary.AppendUvarint(dst, channel)
	epoch := ""
	for i := range notifications {
		n, before := &notifications[i], len(dst)
		if dst = appendNotification(dst, n, epoch, name); len(dst)-start > MaxPayload/2 {
			n = &core.Notification{Subscription: n.Subscription, Cursor: n.Cursor, Gap: 1, Reason: "too large for the binary protocol"}
			dst = appendNotification(dst[:before], n, epoch, name)
		}
		if name = n.Subscription; n.Cursor != (core.Cursor{}) {
			epoch = n.Cursor.Epoch
		}
	}
	return Finish(dst, start)
}

func appendNotification(dst []byte, n *core.Notification, epoch, name string) []byte {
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
	if n.Gap != 0 || n.Reason != "" {
		dst[flags] |= hasGap
		dst = appendText(binary.AppendUvarint(dst, Signed(n.Gap)), n.Reason)
	}
	if n.Unobserved {
		dst[flags] |= isUnobserved
	}
	if n.Subscription != name {
		dst[flags] |= hasName
		dst = appendText(dst, n.Subscription)
	}
	if n.Deliveries != 0 {
		dst[flags] |= hasDeliveries
		dst = binary.AppendUvarint(dst, uint64(n.Deliveries))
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
	epoch, name string
}

// receiving are the limits of a client, which takes whatever the server was configured to take.
var receiving = core.Limits{Depth: 100_000, Attributes: math.MaxInt32}

// Read fills in a notification, which must be zero. Its Subscription stays empty if it is the channel's.
// If there is a spare event, the first is read into that, as by [core.DecodeEventInto].
func (p *Notifications) Read(n *core.Notification, spare *core.Event) {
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
	if flags&hasName != 0 {
		p.name = string(p.text())
	}
	if n.Subscription = p.name; flags&hasDeliveries != 0 {
		n.Deliveries = p.Count()
	}
	n.Unobserved = flags&isUnobserved != 0
	for count := p.Uint(); count > 0 && p.Err == nil; count-- {
		e, err := spare, error(nil)
		if spare = nil; e != nil {
			err = core.DecodeEventInto(e, p.EventBytes(), &receiving)
		} else {
			e, err = core.DecodeEvent(p.EventBytes(), &receiving)
		}
		switch {
		case err != nil:
			p.fail(err)
		case n.Events == nil:
			n.Events = core.MatchOf(e).Events // which spares the usual notification an allocation
		default:
			n.Events = append(n.Events, e)
		}
	}
}
