package schema

import "github.com/espalier-pubsub/espalier/core"

// frameTags are those that no plug-in owns. An operator of such a name cannot begin a document.
var frameTags = []string{"message", "subscribe", "subscription", "protocol", "publish", "events", "event"}

// frame declares the tags that stand round those of the plug-ins.
func (c *composer) frame() []*core.Element {
	subscription := c.element(tag{
		name: "subscription", doc: "Selects what any of its children matches.", children: core.OneOrMore,
		params: core.Params{core.Size("memory").Positive().Doc("What the operators may retain, up to the configured limit.")},
	})
	return []*core.Element{
		holder("message", "A message to the service.", xs("choice").Add(ref("subscribe"), ref("protocol"), ref("publish"))),
		c.subscribe(),
		subscription,
		holder("protocol", "Requests that are answered in order.", occurs(oneOf(c.protocols), 1, core.Unbounded)),
		holder("publish", "Events to publish.", occurs(xs("choice").Add(ref("event"), ref("events")), 0, core.Unbounded)),
		holder("events", "Several events.", occurs(xs("sequence").Add(ref("event")), 0, core.Unbounded)),
		event(),
	}
}

func ref(name string) *core.Element { return xs("element", "ref", name) }

func holder(name, doc string, content *core.Element, attributes ...*core.Element) *core.Element {
	return document(xs("element", "name", name), doc).Add(xs("complexType").Add(content).Add(attributes...).Add(spaceAttribute()))
}

func (c *composer) subscribe() *core.Element {
	policy := occurs(oneOf(c.policies), 0, 1)
	notification := occurs(c.share("notification", xs("sequence").Add(holder("notification", "Says when and where matches are delivered.", policy))), 0, 1)
	hiding := core.Params{core.String("name"), core.Part("notification"), core.Part("subscription")}
	bare := occurs(c.child(tag{name: "subscription", params: hiding}), 1, core.Unbounded)
	return holder("subscribe", "A subscription with its notification policy.",
		xs("choice").Add(
			xs("sequence").Add(occurs(notification, 1, 1), xs("choice").Add(ref("subscription"), bare)),
			xs("sequence").Add(xs("choice").Add(ref("subscription"), bare), notification),
		),
		textAttribute("name", "Becomes the subscription's ID."))
}

// event leaves the content open, since any tag inside an event is a record.
func event() *core.Element {
	return holder("event", `An event. It holds tuples such as <attribute name="a" type="int">1</attribute>, records, and a <body>.`,
		anything(0, core.Unbounded),
		textAttribute("id", "Filled in by the broker if it is left out."),
		textAttribute("topic", "A path such as /quotes/nyse."),
		textAttribute("time", "RFC 3339, or milliseconds since 1970. Filled in by the broker if it is left out."),
		textAttribute("recipient", "A queue that gets the event instead of any subscription."),
		textAttribute("publisher", "The name that the publisher gives itself."),
		document(xs("attribute", "name", "escaped", "type", "bool"), `Says that the envelope has \uXXXX for characters that XML cannot hold.`))
}

func textAttribute(name, doc string) *core.Element {
	return document(xs("attribute", "name", name, "type", "xs:string"), doc)
}
