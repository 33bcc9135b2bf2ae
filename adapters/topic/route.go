package topic

import (
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// route is how the switch finds a leaf. Later ones tell events apart better.
type route uint8

const (
	always route = iota
	byName
	byPattern
	byTopic
)

// routeOf returns the best route to a leaf, with its topic, pattern or attribute name.
func routeOf(leaf *core.Leaf) (best route, key string) {
	for _, c := range leaf.Constraints() {
		found, under := always, c.Name
		switch c.Op {
		case "ANY", "EQ", "LT", "LE", "GT", "GE", "PF", "SF", "SS": // none holds of a missing attribute
			found = byName
		case "TOPIC":
			if found, under = byTopic, c.Values[0].String(); strings.Contains(under, "*") {
				found = byPattern
			}
		}
		if found > best {
			best, key = found, under
		}
	}
	return best, key
}
