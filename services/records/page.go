package records

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// Page keeps the answer to a protocol message within the limit on a message's size, give or take one record.
type Page struct{ limit, used int }

// NewPage returns an empty page for the answer to a request.
func NewPage(r *core.Request) *Page { return &Page{limit: r.Session.Broker().Limits().Subscription} }

// Add appends a record to a list, or refuses if the page is full.
func (p *Page) Add(list, record *core.Element) error {
	if p.used >= p.limit {
		return core.TooLarge("the answer's size", "subscription", core.FormatSize(p.limit))
	}
	p.used += len(parser.AppendElement(nil, record))
	list.Add(record)
	return nil
}

// Lister returns a function that appends records to a list and reports whether there is room for more. When
// there is not, it ends the list with <more after="KEY"/>: the key of the last record, or else the given one.
func (p *Page) Lister(list *core.Element, after string) func(key string, record *core.Element) bool {
	return func(key string, record *core.Element) bool {
		if p.Add(list, record) != nil {
			list.Add(core.NewElement("more", "after", after))
			return false
		}
		after = key
		return true
	}
}
