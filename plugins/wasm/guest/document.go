//go:build wasm

package guest

import (
	"strconv"
	"strings"
)

// document is the XML in which a module declares its components.
type document struct{ text []byte }

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", `"`, "&quot;", "\n", "&#10;", "\r", "&#13;", "\t", "&#9;")

// open takes attributes as name, value, name, value, and leaves out the empty ones.
func (d *document) open(tag string, attrs ...string) {
	d.text = append(d.text, "<"+tag...)
	for i := 0; i < len(attrs); i += 2 {
		if attrs[i+1] != "" {
			d.text = append(d.text, " "+attrs[i]+`="`+escaper.Replace(attrs[i+1])+`"`...)
		}
	}
	d.text = append(d.text, '>')
}

func (d *document) close(tag string) { d.text = append(d.text, "</"+tag+">"...) }

func (d *document) component(kind, name, doc, example string, params Params, own ...string) {
	d.open(kind, append(own, "name", name, "doc", doc, "example", example)...)
	for _, p := range params {
		attrs := []string{"name", p.name, "type", p.typ, "doc", p.doc, "default", p.fallback}
		for _, flag := range p.flags {
			attrs = append(attrs, flag, "true")
		}
		d.open("param", attrs...)
		for _, choice := range p.choices {
			d.text = append(d.text, "<choice>"+escaper.Replace(choice)+"</choice>"...)
		}
		d.close("param")
	}
	d.close(kind)
}

func (c Predicate) describe(d *document) {
	d.component("predicate", c.Tag, c.Doc, c.Example, c.Params, "standalone", strconv.FormatBool(c.Standalone))
}

func (c Operator) describe(d *document) {
	arity := []string{"min", strconv.Itoa(max(c.Children.Min, 1))}
	if c.Children.Max > 0 {
		arity = append(arity, "max", strconv.Itoa(c.Children.Max))
	}
	d.component("operator", c.Tag, c.Doc, c.Example, c.Params, arity...)
}

func (c InputFilter) describe(d *document) {
	d.component("inputFilter", c.Name, c.Doc, c.Example, c.Params)
}

func (c OutputFilter) describe(d *document) {
	d.component("outputFilter", c.Name, c.Doc, c.Example, c.Params)
}
