package define

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

const namePattern = `[\pL_][\pL\pN_]*`

// reference finds $$, $name and ${name}, the last even if it is not closed. Any other dollar is itself,
// so that a regular expression may end in one.
var reference = regexp.MustCompile(`\$(?:\$|` + namePattern + `|\{[^}]*\}?)`)

// referredName returns the parameter in a match of reference other than $$.
func referredName(ref string) string {
	if inner, braced := strings.CutPrefix(ref, "${"); braced && strings.HasSuffix(inner, "}") {
		return inner[:len(inner)-1]
	}
	return ref[1:]
}

// mapText returns a copy of e in which change has been applied to every attribute value and text. Names
// are left alone, so no value can become a tag.
func mapText(e *core.Element, change func(text string, at core.Position) string) *core.Element {
	mapped := *e
	mapped.Attrs, mapped.Children = slices.Clone(e.Attrs), slices.Clone(e.Children)
	for i, attr := range e.Attrs {
		mapped.Attrs[i].Value = change(attr.Value, attr.Position)
	}
	mapped.Text = change(e.Text, e.Position)
	for i, child := range e.Children {
		mapped.Children[i] = mapText(child, change)
	}
	return &mapped
}

func (d *definition) checkReferences() error {
	var problems []error
	mapText(d.body, func(text string, at core.Position) string {
		for _, ref := range reference.FindAllString(text, -1) {
			if name := referredName(ref); ref != "$$" && len(problems) < mostProblems && !d.has(name) {
				problems = append(problems, at.Errorf(core.CodeUnknownParameter,
					"%s is not a parameter of <%s> (write $$ for a dollar)%s", core.Quote(ref), d.tag, core.Suggest(name, d.params)))
			}
		}
		return text
	})
	return errors.Join(problems...)
}

// mostSubstituted bounds one rewriting, which the broker can measure against its own limit only when it
// has been built.
const mostSubstituted = 16 << 20

func (d *definition) rewrite(a *core.Args) (*core.Element, error) {
	substituted := 0
	valueOf := func(ref string) string {
		if ref == "$$" {
			return "$"
		}
		value := a.String(referredName(ref))
		if substituted += len(value); substituted > mostSubstituted {
			return ""
		}
		return value
	}
	body := mapText(d.body, func(text string, _ core.Position) string { return reference.ReplaceAllStringFunc(text, valueOf) })
	if substituted > mostSubstituted {
		return nil, core.Errorf(core.CodeTooLarge, "the values put into <%s> come to more than %s", d.tag, core.FormatSize(mostSubstituted))
	}
	return body, nil
}
