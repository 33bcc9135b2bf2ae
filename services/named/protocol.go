package named

import (
	"strconv"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// Protocol is <named>, which does on a connection what the routes of /v1/subscriptions do.
var Protocol = core.Protocol{
	Tag:     "named",
	Doc:     "Makes, describes or deletes a named subscription.",
	Example: `<named command="put" name="alarms" expires="1d"><subscribe><require>alarm</require><notification><pull/></notification></subscribe></named>`,
	Params: core.Params{
		core.Choice("command", "put", "get", "delete").Required().Doc("What to do."),
		core.String("name").Required().Doc("The subscription's name."),
		core.Duration("expires").Positive().Doc("With put: deletes the subscription once nobody has read it for this long."),
		core.String("document").Doc("With put: the subscription as text, if it is not the tag inside."),
	},
	Children: core.Arity{Max: 1, Of: core.OfElements},
	Rules:    core.Rules{Brings: []core.Component{Service}},
	Handle:   handle,
}

// Find returns the registry of a session's broker, for a protocol that has [Rules].
func Find(session *core.Session) (*Registry, error) {
	r, found := core.Find[*Registry](session.Broker())
	if !found {
		return nil, core.Errorf(core.CodeMissingNeed, "the service %q is not running", serviceName)
	}
	return r, nil
}

func handle(request *core.Request) (*core.Element, error) {
	r, err := Find(request.Session)
	if err != nil {
		return nil, err
	}
	name, command, document := request.String("name"), request.String("command"), []byte(request.String("document"))
	switch inside := request.Rest(); {
	case command != "put" && (len(inside) > 0 || request.Has("document") || request.Has("expires")):
		return nil, request.Errorf("command", "%s takes only a name", command)
	case command == "delete":
		return core.NewElement("deleted", "name", name), r.Delete(request.Context, request.Session, name)
	case command == "get":
		d, err := r.Describe(request.Session, name)
		return d.element(), err
	case request.Has("document") == (len(inside) > 0):
		return nil, request.Errorf("", "put takes one subscription: inside the tag, or as its document")
	case len(inside) > 0:
		document = parser.AppendElement(nil, inside[0])
		if source, err := parser.Source(inside[0]); err == nil { // so that a fault has its place in the message
			if err := r.broker.CheckSubscription(source); err != nil {
				return nil, err
			}
		}
	}
	err = r.Put(request.Context, request.Session, name, document, request.Duration("expires"))
	d, _, _ := r.describe(name)
	return d.element(), err
}

// element has the attributes that the JSON has keys.
func (d Description) element() *core.Element {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	e := core.NewElement("subscription",
		"name", d.Name, "state", d.State, "durable", strconv.FormatBool(d.Durable), "standing", strconv.FormatBool(d.Standing),
		"waiting", number(d.Waiting), "bytes", number(d.Bytes), "leased", strconv.Itoa(d.Leased), "acknowledged", number(d.Acknowledged),
		"dropped", number(d.Dropped), "deadLettered", number(d.DeadLettered), "reading", strconv.FormatBool(d.Reading))
	for _, optional := range []core.Attr{{Name: "error", Value: d.Error}, {Name: "owner", Value: d.Owner}, {Name: "expires", Value: d.Expires}} {
		if optional.Value != "" {
			e.Attrs = append(e.Attrs, optional)
		}
	}
	e.Text = d.Document
	return e
}
