package core

import (
	"strconv"
	"strings"
)

// UnknownCount is the Gap of a notice whose loss could not be counted.
const UnknownCount = -1

// Notification is what a subscriber receives: the events of one match, or a gap notice.
type Notification struct {
	Subscription string
	Cursor       Cursor
	Events       []*Event // in arrival order; shared, so not to be changed
	Unobserved   bool     // fired by a timer over time that nobody watched

	Gap    int64  // not zero in a gap notice: how much was lost, or UnknownCount
	Reason string // why it was lost or, with no Gap, why it is a dead letter

	Deliveries int // of a leased notification: how often it has been handed out, this time included
}

// Cursor is a notification's place among those of its subscription. The zero Cursor means none.
type Cursor struct {
	Epoch    string // differs between sequences that have nothing to do with each other
	Position uint64
}

// Append appends the cursor's opaque text, which needs no escaping in JSON, XML or a URL.
func (c Cursor) Append(dst []byte) []byte {
	if c == (Cursor{}) {
		return dst
	}
	return strconv.AppendUint(append(append(dst, c.Epoch...), '.'), c.Position, 10)
}

// String returns the cursor's opaque text.
func (c Cursor) String() string { return string(c.Append(nil)) }

// ParseCursor reads what [Cursor.String] writes. Other text becomes a cursor that no mailbox knows,
// and so gets the answer that an unknown cursor gets.
func ParseCursor(text string) Cursor {
	if dot := strings.LastIndexByte(text, '.'); dot > 0 {
		if position, err := strconv.ParseUint(text[dot+1:], 10, 64); err == nil {
			return Cursor{Epoch: text[:dot], Position: position}
		}
	}
	if text == "" {
		return Cursor{}
	}
	return Cursor{Epoch: text + "?"}
}
