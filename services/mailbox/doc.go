// Package mailbox is the one queue of Espalier: notifications wait in a named [Box], durable or volatile,
// until they are acknowledged.
//
// A policy or a pack finds the [Registry] with [core.Find], and fills boxes from the broker's transaction:
//
//	Sink: func(tx *core.Tx, n core.Notification) {
//		box, err := mailboxes.Open(tx, name, options)
//		if err == nil {
//			err = box.Append(tx, n)
//		}
//		…
//	}
//
// Methods that take a [core.Tx] are for a sink, an observer, [core.Tx.Then] or [core.Broker.Update]. Those
// that take a context may wait, and must not be called from there. All others may be called anywhere.
//
// One consumer reads a box in order through a [Reader], and acknowledges with [Box.Ack]. A pool of workers
// uses [Box.Lease], [Box.Settle] and [Box.Reject] instead.
//
// A box numbers its entries, and keeps them in pages that never change. What changes is its state, a small
// value that says which numbers are settled. A transaction changes the working state; readers see the
// committed one; a failed commit copies that one back. The events of a batch are stored apart from the pages,
// each with a count of the entries that hold it, and a keeper deletes settled pages and what only they held.
package mailbox
