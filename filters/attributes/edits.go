package attributes

import (
	"errors"

	"github.com/espalier-pubsub/espalier/core"
)

var set = edit{
	name:    "set",
	doc:     "Sets an attribute",
	example: `<filter use="set" name="site" value="north"/>`,
	params: core.Params{
		core.String("name").Required().Doc("The attribute, or one of @id, @topic, @publisher, @recipient and @contentType."),
		core.Literal("value").Required().Doc("Its value, which is untyped text unless a type attribute stands beside it."),
		core.Bool("overwrite").Default("true").Doc("Whether a value that the event has already is replaced."),
	},
	build: func(a *core.Args) (change, error) {
		target, err := placeOf(a, "name", a.String("name"))
		overwrite, value := a.Bool("overwrite"), []core.Field{{Value: a.Value("value")}}
		return func(e *core.Event) (*core.Event, error) {
			if !overwrite && target.hasValue(e) {
				return e, nil
			}
			return target.write(e, value)
		}, err
	},
}

var rename = edit{
	name:    "rename",
	doc:     "Renames an attribute",
	example: `<filter use="rename" from="temp" to="temperature"/>`,
	params: core.Params{
		core.String("from").Required().Doc("The attribute, which takes along all that is nested under it, or a part of the envelope such as @topic."),
		core.String("to").Required().Doc("Its new name. What the event had under that name is replaced."),
	},
	build: func(a *core.Args) (change, error) {
		from, fromErr := placeOf(a, "from", a.String("from"))
		to, toErr := placeOf(a, "to", a.String("to"))
		if from.name == to.name {
			toErr = a.Errorf("to", "%s is renamed to itself", core.Quote(to.name))
		}
		return func(e *core.Event) (*core.Event, error) {
			if values := from.read(e); len(values) > 0 {
				return to.write(from.clear(e), values)
			}
			return e, nil
		}, errors.Join(fromErr, toErr)
	},
}

var remove = edit{
	name:    "remove",
	doc:     "Removes attributes",
	example: `<filter use="remove" name="password"/>`,
	params: core.Params{
		core.String("name").Required().Repeated().Doc("An attribute, which goes with all that is nested under it, or a part of the envelope such as @publisher."),
	},
	build: func(a *core.Args) (change, error) {
		var targets []place
		var problems []error
		for _, name := range a.Strings("name") {
			target, err := placeOf(a, "name", name)
			targets, problems = append(targets, target), append(problems, err)
		}
		return func(e *core.Event) (*core.Event, error) {
			for _, target := range targets {
				if len(target.read(e)) > 0 {
					e = target.clear(e)
				}
			}
			return e, nil
		}, errors.Join(problems...)
	},
}
