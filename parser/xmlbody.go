package parser

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// namespace is a declaration: its attribute, "xmlns" or "xmlns:prefix", and its URI.
type namespace struct{ attr, uri string }

func (t *xmlTree) namespacesOf(dst []namespace, element int) []namespace {
	for _, n := range t.inside(element) {
		if n.kind == xmlNamespace {
			dst = append(dst, namespace{t.src[n.name:n.nameEnd], t.value(n)})
		}
	}
	return dst
}

// body reads a <body> that holds XML, text or base64.
func (x *xmlEvents) body(env *envelope, element int) error {
	node, part := &x.nodes[element], partBody
	escaped, err := x.isEscaped(element)
	for _, n := range x.inside(element) {
		if err != nil || n.kind != xmlAttr {
			continue
		}
		switch name := x.name(n); {
		case env.given[partBody]: // refused below
		case named(name, "contentType"):
			err = x.setPart(env, partContentType, n, escaped)
		case named(name, "encoding"):
			if part = partBodyBase64; !named(x.value(n), "base64") || node.hasChild {
				err = x.faultf(n, core.CodeBadValue, `the only encoding of a <body> is "base64", and it then holds no tags`)
			}
		case !named(name, escapedParameter):
			err = x.unknownParameter(element, n, "contentType", "encoding")
		}
	}
	if err != nil {
		return err
	}
	if !node.hasChild {
		return x.placed(node, env.set(part, x.textOf(element)))
	}
	if !env.given[partContentType] {
		env.event.ContentType = "application/xml"
	}
	fragment, err := x.fragment(element)
	if err != nil {
		return err
	}
	return x.placed(node, env.set(partBody, fragment))
}

// fragment returns the XML inside a body. Its outermost elements get the declarations that it needs from the
// tags round it.
func (x *xmlEvents) fragment(body int) (string, error) {
	node := &x.nodes[body]
	inherited := x.inheritedNamespaces(body)
	if len(inherited) == 0 {
		return unifyLineEnds(trimSpace(x.src[node.from:node.to])), nil
	}
	var fragment []byte
	copied := node.from
	for i, n := range x.inside(body) {
		if n.kind != xmlElement {
			continue
		}
		fragment, copied = append(fragment, x.src[copied:n.nameEnd]...), n.nameEnd
		own := map[string]bool{}
		for _, ns := range x.namespacesOf(nil, i) {
			own[ns.attr] = true
		}
		for _, ns := range inherited {
			if !own[ns.attr] {
				fragment = appendXMLAttr(fragment, ns.attr, ns.uri)
			}
		}
		if len(fragment) > x.in.Limits.Event {
			return "", x.tooLarge()
		}
	}
	return unifyLineEnds(trimSpace(string(append(fragment, x.src[copied:node.to]...)))), nil
}

// inheritedNamespaces returns the declarations in force at a body that its content uses.
func (x *xmlEvents) inheritedNamespaces(body int) []namespace {
	var all []namespace
	for _, wrapper := range x.wrappers {
		all = append(all, wrapper.namespaces...)
	}
	if all = x.namespacesOf(x.namespacesOf(all, 0), body); len(all) == 0 {
		return nil
	}
	used := map[string]bool{}
	for _, n := range x.nodes[body+1 : x.nodes[body].next] {
		if n.name < x.nodes[body].from {
			continue // text, or an attribute of the body itself
		}
		if n.name < n.local || n.kind == xmlElement {
			used[x.src[n.name:max(n.name, n.local-1)]] = true
		}
		if prefix, _, ok := strings.Cut(x.src[n.from:n.to], ":"); n.kind == xmlSchemaType && ok {
			used[prefix] = true
		}
	}
	var needed []namespace
	for _, ns := range slices.Backward(all) {
		if _, prefix, _ := strings.Cut(ns.attr, ":"); used[prefix] {
			needed, used[prefix] = append(needed, ns), false
		}
	}
	slices.Reverse(needed)
	return needed
}

// embeddable reports whether a body reads back the same when it is written inside <body> as it is.
func embeddable(body []byte) bool {
	const opening, closing = "<body>", "</body>"
	if len(body) == 0 || body[0] != '<' || body[len(body)-1] != '>' || bytes.IndexByte(body, '\r') >= 0 {
		return false
	}
	wrapped := io.MultiReader(strings.NewReader(opening), bytes.NewReader(body), strings.NewReader(closing))
	work := openWorkspace(wrapped, core.Input{Limits: core.Limits{Event: largestUnit}})
	defer work.release()
	end, err := work.xml.element(0, work.in.Limits.Depth-1, false)
	return err == nil && end == len(opening)+len(body)+len(closing) && work.xml.nodes[0].hasChild
}
