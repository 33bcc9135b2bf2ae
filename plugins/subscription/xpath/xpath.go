// Package xpath is the leaf <xpath>, which selects events by an XPath 1.0 expression on their XML body.
//
// Without variables every XPath 1.0 expression has one type, so it compiles to closures of that type, and a
// fault is found when the subscription is made and never by an event. All work is charged to the subscription's
// budget as it is done. The tests compare the results with libxml2's.
package xpath

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/xmlbody"
)

// XPath is <xpath>, as a leaf and as a predicate.
var XPath = core.Predicate{
	Tag:     "xpath",
	Doc:     "Holds when an XPath 1.0 expression is true of the event's XML body.",
	Example: `<xpath>/order[total > 100]</xpath>`,
	Params: core.Params{core.String("expression").Required().FromText().
		Doc("The expression. Names match by their local part, whatever the prefix or namespace.")},
	Standalone: true,
	New: func(b *core.Build) (core.Condition, error) {
		holds, err := compile(b.String("expression"))
		if err != nil {
			return core.Condition{}, b.Errorf("expression", "%w", err)
		}
		return core.Condition{Holds: func(e *core.Event) bool {
			if !xmlbody.Has(e) {
				b.Remark(func() string { return "the event has no XML body" })
				return false
			}
			body := parsedBody.Of(e)
			if body.fault != nil {
				b.Remark(func() string { return "the body is not well formed: " + body.fault.Error() })
				return false
			}
			return holds(focus{document: body.document, budget: b, position: 1, size: 1})
		}}, nil
	},
}

type reading struct {
	document *document
	fault    error
}

// parsedBody is shared by all subscriptions.
var parsedBody = core.NewMemo(func(e *core.Event) reading {
	doc, fault := readDocument(e.Body)
	return reading{doc, fault}
})
