package main

import "github.com/espalier-pubsub/espalier/core"

var rising = core.Operator{
	Tag:      "rising",
	Doc:      "Passes a match in which a number is greater than in the one before.",
	Example:  `<rising name="price"><filter/></rising>`,
	Params:   core.Params{core.String("name").Required().Doc("The attribute to watch.")},
	Children: core.ExactlyOne,
	New: func(b *core.Build) (core.Node, error) {
		name, before := b.String("name"), core.State[core.Value](b)
		return core.EachMatch(func(m core.Match) {
			value := m.Last().Get(name)
			if _, isNumber := value.Float(); !isNumber {
				return
			}
			if order, ok := value.Compare(before.Get()); ok && order > 0 {
				b.Emit(m)
			}
			before.Set(value)
		}), nil
	},
}
