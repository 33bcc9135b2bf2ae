package sources

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// The attributes in which an event says where it comes from, and which of its type's events it is.
const (
	accountAttribute = "accountName"
	objectAttribute  = "objectID"
	eventAttribute   = "eventName"
)

// Source is the operator <source>. It is no predicate, because its answer depends on more than the event.
var Source = core.Operator{
	Tag:     "source",
	Doc:     "Matches the events of an account in the source directory, by their attributes accountName, objectID and eventName.",
	Example: `<source account="files" object="docs" event="changed"/>`,
	Params: core.Params{
		core.String("account").Required().Doc("The account."),
		core.String("object").Doc("Only events of the object with this id, and of those that are below it when the event arrives."),
		core.String("type").Doc("Only events of objects that have this type."),
		core.String("event").Repeated().Doc("Only events that have one of these names."),
	},
	Rules: needsService,
	New: func(b *core.Build) (core.Node, error) {
		d, err := findDirectory(b)
		if err != nil {
			return nil, err
		}
		account, top, typeName := b.String("account"), b.String("object"), b.String("type")
		conditions := []core.Condition{readsAs(accountAttribute, account)}
		if b.Has("event") {
			conditions = append(conditions, readsAs(eventAttribute, b.Strings("event")...))
		}
		if b.Select(conditions...); top == "" && typeName == "" {
			return nil, nil
		}
		const lookUpCost = 30
		isTop := func(id string) bool { b.Spend(lookUpCost); return id == top }
		fits := func(id core.Value) bool {
			b.Spend(lookUpCost)
			o, _ := d.object(account, id.String())
			return (typeName == "" || o.typeName == typeName) && (top == "" || d.climb(account, o.id, isTop))
		}
		return core.EachMatch(func(m core.Match) {
			if m.Last().Any(objectAttribute, fits) {
				b.Emit(m)
			}
		}), nil
	},
}

// readsAs holds when an attribute is written as one of the names, so the number 7 is the account "7" but 7.0 is not.
func readsAs(attribute string, names ...string) core.Condition {
	values := make([]core.Value, len(names))
	for i, name := range names {
		values[i] = core.UntypedValue(name)
	}
	isNamed := func(v core.Value) bool {
		i := slices.Index(names, v.String())
		return i >= 0 && v.Equal(values[i])
	}
	return core.Condition{
		Holds:       func(e *core.Event) bool { return e.Any(attribute, isNamed) },
		Constraints: []core.Constraint{{Op: "EQ", Name: attribute, Values: values}},
	}
}
