package mailbox

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
)

// Item is what a mailbox hands out.
type Item = inbox.Item

// Offer makes the Open of an [inbox.Collection] from a function that finds a mailbox, or returns nil.
func Offer(open func(inbox.Visit) (*Box, error)) func(inbox.Visit) (inbox.Box, error) {
	return func(v inbox.Visit) (inbox.Box, error) {
		box, err := open(v)
		if box == nil {
			return nil, err
		}
		return offered{box}, err
	}
}

type offered struct{ *Box }

func (o offered) Read(after core.Cursor) (inbox.Reader, error) {
	reader, err := o.Box.Read(after)
	if err != nil {
		return nil, err
	}
	return reader, nil
}
