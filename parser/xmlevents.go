package parser

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// xmlEvents finds the events in a stream of XML.
type xmlEvents struct {
	xmlTree
	wrappers []xmlWrapper // open round the next event, outermost first

	pending []core.Field // of the event and the records that are being built
	values  int          // in the event so far
	dotted  int          // bytes of the dotted names made for it so far
}

// xmlWrapper is an open <events>, <message> or <publish>.
type xmlWrapper struct {
	name, role string // as written, and as known
	opened     core.Position
	preserve   bool
	namespaces []namespace
	aliases    int // how many xsi aliases were in force outside it
}

// allowedInside lists the tags that each wrapper, and the top of the input, may hold.
var allowedInside = map[string][]string{
	"":        {"event", "events", "message", "publish"},
	"events":  {"event"},
	"message": {"publish"},
	"publish": {"event", "events"},
}

func (x *xmlEvents) Next() (*core.Event, error) {
	for {
		x.nodes = x.nodes[:0]
		outside := len(x.wrappers) == 0
		if err := x.consumeProlog(outside); err != nil {
			return nil, err
		}
		var wrapper xmlWrapper
		if !outside {
			wrapper = x.wrappers[len(x.wrappers)-1]
		}
		var e *core.Event
		var err error
		switch {
		case x.ended(0) && outside:
			err = x.end()
		case x.ended(0):
			err = x.unclosed(0, wrapper.name, wrapper.opened)
		case x.at(0) == '&' && !outside:
			err = x.consumeSpaceReference(wrapper)
		case x.at(0) != '<':
			err = x.expected(0, "<"+allowedInside[wrapper.role][0]+">")
		case x.at(1) == '/' && outside:
			err = x.syntaxf(0, "this end tag closes nothing")
		case x.at(1) == '/':
			err = x.leave(wrapper)
		default:
			e, err = x.enter(wrapper)
		}
		if e != nil || err != nil {
			return e, err
		}
	}
}

// consumeSpaceReference drops white space between events that is written as a reference, such as &#13;.
func (x *xmlEvents) consumeSpaceReference(wrapper xmlWrapper) error {
	end, err := x.reference(0)
	if err != nil || trimSpace(resolveReferences(view(x.data[:end]))) != "" {
		return x.expected(0, "<"+allowedInside[wrapper.role][0]+">")
	}
	x.consume(end)
	return nil
}

func (x *xmlEvents) leave(wrapper xmlWrapper) error {
	end, ok := x.endTag(0, wrapper.name)
	if !ok {
		return x.unclosed(0, wrapper.name, wrapper.opened)
	}
	x.consume(end)
	x.wrappers, x.xsiAliases = x.wrappers[:len(x.wrappers)-1], x.xsiAliases[:wrapper.aliases]
	return nil
}

// enter reads the event that comes next, or opens the wrapper that does and returns no event.
func (x *xmlEvents) enter(outer xmlWrapper) (*core.Event, error) {
	x.start = x.position(0)
	aliases := len(x.xsiAliases)
	end, empty, err := x.startTag(0, outer.preserve)
	if err != nil {
		return nil, err
	}
	tag := view(x.data[x.nodes[0].local:x.nodes[0].nameEnd])
	isEvent := named(tag, "event") && outer.role != "message"
	if isEvent && !empty {
		if end, err = x.content(0, end, x.in.Limits.Depth); err != nil {
			return nil, err
		}
	}
	if x.src, err = x.take(end); err != nil {
		return nil, err
	}
	var e *core.Event
	if isEvent {
		e, err = x.event()
	} else {
		err = x.open(outer.role, aliases, empty)
	}
	if isEvent || empty {
		x.xsiAliases = x.xsiAliases[:aliases]
	}
	x.consume(end)
	return e, err
}

func (x *xmlEvents) open(outerRole string, aliases int, empty bool) error {
	node, allowed := &x.nodes[0], allowedInside[outerRole]
	role := slices.IndexFunc(allowed, func(known string) bool { return named(x.name(node), known) })
	if role < 0 {
		return x.unknownTag(node, "where events are expected", allowed...)
	}
	if err := x.refuseParameters(0); err != nil || empty {
		return err
	}
	const mostDeclared = 4 << 10 // every body inside may get a copy of them
	namespaces, declared := x.namespacesOf(nil, 0), 0
	for _, ns := range namespaces {
		declared += len(ns.attr) + len(ns.uri)
	}
	if declared > mostDeclared {
		return x.faultf(node, core.CodeTooLarge, "the namespace declarations of <%s> are over %s; declare them on the events that use them",
			allowed[role], core.FormatSize(mostDeclared))
	}
	x.wrappers = append(x.wrappers, xmlWrapper{
		name: x.src[node.name:node.nameEnd], role: allowed[role], opened: x.start, preserve: node.preserve,
		namespaces: namespaces, aliases: aliases,
	})
	return nil
}

func (t *xmlTree) faultf(n *xmlNode, code core.Code, format string, args ...any) error {
	return t.position(t.offset(n)).Errorf(code, format, args...)
}

func (t *xmlTree) unknownTag(n *xmlNode, where string, known ...string) error {
	return t.faultf(n, core.CodeUnknownTag, "unknown tag %s %s%s", core.Quote(t.name(n)), where, core.Suggest(t.name(n), known))
}

func (t *xmlTree) unknownParameter(element int, n *xmlNode, known ...string) error {
	return t.faultf(n, core.CodeUnknownParameter, "unknown parameter %s of <%s>%s",
		core.Quote(t.name(n)), strings.ToLower(t.name(&t.nodes[element])), core.Suggest(t.name(n), known))
}

func (t *xmlTree) refuseParameters(element int) error {
	for _, n := range t.inside(element) {
		if n.kind == xmlAttr {
			return t.unknownParameter(element, n)
		}
	}
	return nil
}

// refuseText reports any visible text directly inside an element that may hold only tags.
func (t *xmlTree) refuseText(element int) error {
	if !t.nodes[element].hasText {
		return nil
	}
	for _, n := range t.inside(element) {
		if n.kind != xmlElement && n.hasText {
			return t.faultf(n, core.CodeBadStructure, "the text %s cannot stand directly inside this <%s>; put it in a tag",
				core.Quote(trimSpace(t.value(n))), strings.ToLower(t.name(&t.nodes[element])))
		}
	}
	return nil
}
