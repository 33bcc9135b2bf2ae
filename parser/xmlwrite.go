package parser

import (
	"encoding/base64"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

const escapedFlag = " " + escapedParameter + `="true"`

func appendEventXML(dst []byte, e *core.Event) []byte {
	dst = append(dst, "<event"...)
	escaped := !fitsXML(e.ID) || !fitsXML(e.Topic) || !fitsXML(e.Recipient) || !fitsXML(e.Publisher)
	dst = appendEnvelope(dst, e, func(dst []byte, name, text string) []byte {
		return appendXMLAttr(dst, name, escapeIf(escaped, text))
	})
	if escaped {
		dst = append(dst, escapedFlag...)
	}
	dst = appendTuples(append(dst, '>'), e.Fields)
	if len(e.Body) > 0 || e.ContentType != "" {
		dst = appendBodyXML(dst, e)
	}
	return append(dst, "</event>"...)
}

func appendTuples(dst []byte, fields []core.Field) []byte {
	for _, f := range fields {
		dst = appendHolder(dst, "attribute", f.Name, f.Value)
	}
	return dst
}

// appendHolder appends an <attribute>, or a <value>, which has no name.
func appendHolder(dst []byte, tag, name string, v core.Value) []byte {
	text := ""
	if v.Present() {
		text = v.String()
	} else if v.Type() == core.TypeAbsent {
		v = core.NullValue()
	}
	escaped := !fitsXML(name) || !fitsXML(text)
	if dst = append(append(dst, '<'), tag...); tag == "attribute" {
		dst = appendXMLAttr(dst, "name", escapeIf(escaped, name))
	}
	if v.Type() != core.TypeUntyped {
		dst = appendXMLAttr(dst, "type", v.Type().String())
	}
	if escaped {
		dst = append(dst, escapedFlag...)
	}
	dst = appendTuples(appendExactText(dst, escapeIf(escaped, text)), v.Fields())
	for _, item := range v.Items() {
		dst = appendHolder(dst, "value", "", item)
	}
	return appendEndTag(dst, tag)
}

// appendExactText ends a start tag and appends text so that none of it is trimmed.
func appendExactText(dst []byte, text string) []byte {
	if len(trimSpace(text)) != len(text) {
		dst = append(dst, preserveSpace...)
	}
	return appendXMLEscaped(append(dst, '>'), text)
}

func appendBodyXML(dst []byte, e *core.Event) []byte {
	escaped := !fitsXML(e.ContentType)
	if dst = appendXMLAttr(append(dst, "<body"...), "contentType", escapeIf(escaped, e.ContentType)); escaped {
		dst = append(dst, escapedFlag...)
	}
	switch text := view(e.Body); {
	case strings.Contains(strings.ToLower(e.ContentType), "xml") && embeddable(e.Body):
		dst = append(append(dst, '>'), e.Body...)
	case fitsXML(text):
		dst = appendExactText(dst, text)
	default:
		dst = base64.StdEncoding.AppendEncode(append(dst, ` encoding="base64">`...), e.Body)
	}
	return append(dst, "</body>"...)
}
