package tuplespace

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/records"
)

// Protocol is the protocol <tuplespace>.
var Protocol = core.Protocol{
	Tag:     name,
	Doc:     "Reads and changes the tuple space. The commands inside run in order, and all succeed or none does.",
	Example: `<tuplespace><put attribute="openFiles" type="int" value="12"/><get attribute="openFiles"/></tuplespace>`,
	Params: core.Params{
		core.Part("put", attributeParam,
			core.Literal("value").Required().FromText().Doc("Untyped text, unless type says string, int, float, bool or bytes."),
		).Repeated().Doc("Sets a tuple."),
		core.Part("get", attributeParam).Repeated().Doc("Answers with a <tuple>, or with <absent>."),
		core.Part("take", attributeParam).Repeated().Doc("Answers as <get> does, and removes the tuple."),
		core.Part("list",
			core.String("prefix").Doc("Only the tuples whose names begin so."),
			core.String("after").Doc("Goes on from an answer that ended with <more after>."),
		).Doc("Answers with the tuples, ordered by name."),
	},
	Rules:  needsService,
	Handle: handle,
}

// exchange is one message that is being answered.
type exchange struct {
	*update
	session *core.Session
	page    *records.Page
	answer  *core.Element
}

func handle(r *core.Request) (*core.Element, error) {
	x := exchange{session: r.Session, page: records.NewPage(r), answer: core.NewElement(name)}
	broker := r.Session.Broker()
	return x.answer, broker.Update(r.Context, func(tx *core.Tx) error {
		sp, err := findSpace(broker)
		if err != nil {
			return err
		}
		x.update = sp.update()
		defer x.Discard()
		for _, command := range r.Parts("put", "get", "take", "list") {
			if err := x.run(command); err != nil {
				return command.Element().Position.Locate(err)
			}
		}
		if err := x.Overflow(); err != nil {
			return err
		}
		x.commit(tx)
		return nil
	})
}

func (x *exchange) run(command *core.Args) error {
	if command.Element().Is("list") {
		x.list(command.String("prefix"), command.String("after"))
		return nil
	}
	t := tuple{attribute: command.String("attribute")}
	if command.Element().Is("put") {
		t.value = command.Value("value")
		x.put(t.attribute, t.value)
		return x.authorize(core.ActionPublish, t)
	}
	t.value = x.space.tuples.Get(t.attribute)
	if err := x.authorize(core.ActionRead, t); err != nil {
		return err
	}
	if command.Element().Is("take") {
		if err := x.authorize(core.ActionPublish, t); err != nil {
			return err
		}
		x.Delete(t.attribute)
	}
	return x.page.Add(x.answer, t.element())
}

// list leaves out what the client may not read. A page goes on after a name without its prefix.
func (x *exchange) list(prefix, after string) {
	add := x.page.Lister(x.answer, after)
	for rest, v := range x.space.tuples.Under(prefix, after) {
		if t := (tuple{attribute: prefix + rest, value: v}); x.authorize(core.ActionRead, t) == nil && !add(rest, t.element()) {
			return
		}
	}
}

func (x *exchange) authorize(action core.Action, t tuple) error {
	return x.session.Authorize(core.Access{Action: action, Event: &core.Event{Topic: topic, Fields: t.fields()}})
}

func (t tuple) element() *core.Element {
	if !t.value.Present() {
		return core.NewElement("absent", "attribute", t.attribute)
	}
	return core.NewElement("tuple", "attribute", t.attribute, "type", t.value.Type().String(), "value", t.value.String())
}
