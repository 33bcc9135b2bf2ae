// Package define makes new operators out of existing ones, in the configuration:
//
//	<define tag="spike" params="name limit">
//	  <filter><GT name="$name" value="$limit"/></filter>
//	</define>
package define

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// Define is the pack that a configuration's <define> selects. Each use adds one operator.
var Define = core.Pack{
	Name:    "define",
	Doc:     "Makes a new operator that stands for the one inside, with each $parameter replaced by its value.",
	Example: `<define tag="above" params="name limit=100"><filter><GT name="$name" value="$limit"/></filter></define>`,
	Params: core.Params{
		core.String("tag").Required().Doc("The tag of the new operator."),
		core.String("params").Doc("The names of its parameters, separated by spaces; name=value gives one a default."),
		core.String("doc").Doc("Its sentence in the reference."),
	},
	Children: core.Arity{Min: 1, Max: 1, Of: core.OfElements},
	Rules:    core.Rules{Multiple: true},
	Expand:   expand,
}

var (
	tagName   = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*$`)
	paramName = regexp.MustCompile(`^` + namePattern + `$`)
	// A document with one of these as its root is not read as a bare operator.
	reservedTags = []string{"subscription", "subscribe", "notification", "message", "protocol", "publish", "event", "events", "architecture"}
)

// definition is a checked <define>.
type definition struct {
	tag    string
	params []string
	body   *core.Element
}

func expand(a *core.Args) ([]core.Use, error) {
	d := &definition{tag: a.String("tag"), body: a.Rest()[0]}
	params, paramsErr := d.readParams(a)
	if err := errors.Join(checkTag(a), paramsErr, d.checkReferences()); err != nil {
		return nil, err
	}
	doc := a.String("doc")
	if doc == "" {
		doc = "Stands for a <" + d.body.Name + "> that the configuration defines."
	}
	written := sha256.Sum256(parser.AppendElement(nil, a.Element()))
	operator := core.Operator{
		Tag: d.tag, Doc: doc, Example: example(d.tag, params), Params: params,
		Rules:   core.Rules{Revision: hex.EncodeToString(written[:])},
		Rewrite: d.rewrite,
	}
	return []core.Use{{Component: operator, Check: d.checkTags}}, nil
}

func checkTag(a *core.Args) error {
	switch tag := a.String("tag"); {
	case !tagName.MatchString(tag):
		return a.Errorf("tag", "%s cannot be a tag: begin with a letter, and go on with letters, digits, '_', '-' or '.'", core.Quote(tag))
	case slices.Contains(reservedTags, strings.ToLower(tag)):
		return a.Errorf("tag", "<%s> has a meaning in every service, and cannot be defined", tag)
	}
	return nil
}

// mostParams bounds the searches for a parameter by its name.
const mostParams = 100

func (d *definition) readParams(a *core.Args) (params core.Params, err error) {
	for word := range strings.FieldsSeq(a.String("params")) {
		if len(params) == mostParams {
			return nil, errors.Join(err, a.Errorf("params", "a definition may have at most %d parameters", mostParams))
		}
		name, fallback, optional := strings.Cut(word, "=")
		switch {
		case !paramName.MatchString(name):
			err = errors.Join(err, a.Errorf("params",
				"%s cannot name a parameter: use letters, digits and '_', and put spaces between names", core.Quote(name)))
		case strings.EqualFold(name, "as"):
			err = errors.Join(err, a.Errorf("params", `"as" names a step, so it cannot name a parameter`))
		case d.has(name):
			err = errors.Join(err, a.Errorf("params", "the parameter %s is named twice", core.Quote(name)))
		}
		param := core.String(name).Doc("Stands for $" + name + " in the definition.").Default(fallback)
		if !optional {
			param = param.Required()
		}
		d.params, params = append(d.params, name), append(params, param)
	}
	return params, err
}

func (d *definition) has(param string) bool {
	return slices.ContainsFunc(d.params, func(name string) bool { return strings.EqualFold(name, param) })
}

// example writes a use of the tag that gives each required parameter its own name as the value.
func example(tag string, params core.Params) string {
	use := core.NewElement(tag)
	for _, param := range params {
		if spec := param.Spec(); spec.Required {
			use.Attrs = append(use.Attrs, core.Attr{Name: spec.Name, Value: spec.Name})
		}
	}
	return string(parser.AppendElement(nil, use))
}
