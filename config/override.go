package config

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// overridePosition has no folder, so a file that an override names is found from the working directory.
var overridePosition = core.Position{File: "command line"}

// applyOverride drops the additions that repeat a sibling: a document that was fetched from the running
// service has been overridden before.
func applyOverride(override func(*core.Element), architecture *core.Element) {
	written := map[*core.Element]bool{}
	walk(architecture, func(e *core.Element) { written[e] = true })
	override(architecture)
	walk(architecture, func(parent *core.Element) {
		siblings := parent.Children
		parent.Children = slices.DeleteFunc(slices.Clone(siblings), func(e *core.Element) bool {
			return !written[e] && slices.ContainsFunc(siblings, func(other *core.Element) bool { return written[other] && other.Equal(e) })
		})
	})
	walkPositions(architecture, func(p *core.Position) {
		if *p == (core.Position{}) {
			*p = overridePosition
		}
	})
}
