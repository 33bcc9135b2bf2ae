package core

import (
	"slices"
	"unique"
)

// usage is a list of the components that a subscription was built from. Equal lists are stored once.
type usage struct{ last unique.Handle[use] }

type use struct {
	choice  *choice
	earlier any // a usage, which the compiler does not let a handle's type name
}

func (u usage) with(c *choice) usage { return usage{unique.Make(use{c, u})} }

func (u usage) choices() (choices []*choice) {
	for ; u != (usage{}); u = u.last.Value().earlier.(usage) {
		choices = append(choices, u.last.Value().choice)
	}
	slices.Reverse(choices)
	return choices
}
