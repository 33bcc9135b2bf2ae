package parser

import (
	"bytes"
	"errors"
	"unsafe"

	"github.com/espalier-pubsub/espalier/core"
)

// Subscription reads a subscription document: a bare <subscription>, a bare operator, or a <subscribe> with
// or without a <message> round it. A broker turns the result into an evaluation tree.
func Subscription(name string, src []byte, limits core.Limits) (core.Source, error) {
	// A subscription keeps both its document and words from it, so one copy serves for both if it can.
	root, err := readMessage(name, src, limits, func(root []byte) string {
		at := bytes.Index(src, root)
		if at < 0 { // it was in another encoding
			return string(root)
		}
		src = bytes.Clone(src)
		return unsafe.String(&src[at], len(root))
	})
	if err != nil {
		return core.Source{}, err
	}
	source, err := Source(root)
	source.Text = src
	return source, err
}

// Message reads a subscription or protocol message within the limit on their size. If its root is
// <message>, it returns the one element inside: <subscribe>, <protocol> or <publish>.
func Message(name string, src []byte, limits core.Limits) (*core.Element, error) {
	return readMessage(name, src, limits, copyOf)
}

func readMessage(name string, src []byte, limits core.Limits, keep func(root []byte) string) (*core.Element, error) {
	if limits = limits.OrDefaults(); len(src) > limits.Subscription {
		return nil, core.Position{File: name}.Locate(
			core.TooLarge("the document's size", "subscription", core.FormatSize(limits.Subscription)))
	}
	root, err := readDocument(name, src, limits, keep)
	if err != nil || !root.Is("message") {
		return root, err
	}
	if _, err := (core.Params{}).Bind(root, core.Arity{Min: 1, Max: 1, Of: core.OfElements}); err != nil {
		return nil, err
	}
	body := root.Children[0]
	if !body.Is("subscribe") && !body.Is("protocol") && !body.Is("publish") {
		return nil, body.Position.Errorf(core.CodeUnknownTag, "unknown tag <%s> in <message>%s",
			body.Name, core.Suggest(body.Name, []string{"subscribe", "protocol", "publish"}))
	}
	return body, nil
}

var subscribeParams = core.Params{
	core.String("name"),
	core.Part("notification").Holding(core.Arity{Max: 1, Of: core.OfElements}),
}

// Source takes apart a <subscribe>, a <subscription> or a bare operator. A <subscribe> may have a name, and
// may hold operators without a <subscription> round them.
func Source(e *core.Element) (core.Source, error) {
	source := core.Source{Root: e}
	switch {
	case e.Is("protocol"), e.Is("publish"), e.Is("event"), e.Is("events"), e.Is("architecture"):
		return source, e.Position.Errorf(core.CodeBadStructure, "expected a subscription, but this is <%s>", e.Name)
	case e.Is("subscribe"):
		return subscribe(e)
	case !e.Is("subscription"):
		source.Root = &core.Element{Name: "subscription", Children: []*core.Element{e}, Position: e.Position}
	}
	return source, nil
}

func subscribe(e *core.Element) (core.Source, error) {
	args, err := subscribeParams.Bind(e, core.Arity{Min: 1, Max: core.Unbounded, Of: core.OfElements})
	rest := args.Rest()
	source := core.Source{Name: args.String("name"), Root: &core.Element{Name: "subscription", Children: rest, Position: e.Position}}
	if notification := args.Part("notification"); notification != nil && len(notification.Rest()) > 0 {
		source.Policy = notification.Rest()[0]
	}
	if inner := e.Child("subscription"); inner != nil {
		source.Root = inner
		for _, other := range rest {
			if other != inner {
				err = errors.Join(err, other.Position.Errorf(core.CodeUnknownTag,
					"<subscribe> holds one <subscription> and one <notification>, not also <%s>%s",
					other.Name, core.Suggest(other.Name, []string{"notification"})))
			}
		}
	}
	return source, err
}

// Protocol reads a protocol message: a <protocol> with or without a <message> round it, or one bare tag.
func Protocol(name string, src []byte, limits core.Limits) (*core.Element, error) {
	root, err := Message(name, src, limits)
	if err != nil || root.Is("protocol") {
		return root, err
	}
	return &core.Element{Name: "protocol", Children: []*core.Element{root}, Position: root.Position}, nil
}
