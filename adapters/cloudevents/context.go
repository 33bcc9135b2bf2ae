package cloudevents

import (
	"math"
	"mime"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

const (
	// contextName is the record in which an event keeps all of its context but the id.
	contextName = "@ce"

	version         = "1.0"
	dataName        = "data"
	base64Name      = "data_base64"
	contentTypeName = "datacontenttype"
)

// No attribute may be called "data", so @ce.data is free to say how the data was given where the event does not show it.
const (
	asObject = "object" // an empty one
	asText   = "text"   // an empty one
	asBase64 = "base64"
)

var (
	required = []string{"specversion", "id", "source", "type"}
	optional = []string{contentTypeName, "dataschema", "subject", "time"}
)

// attributes are the context of a CloudEvent, in the order given.
type attributes []core.Field

func text(name, value string) core.Field {
	return core.Field{Name: name, Value: core.StringValue(value)}
}

func (a attributes) text(name string) string {
	for _, f := range a {
		if f.Name == name {
			value, _ := f.Value.Text()
			return value
		}
	}
	return ""
}

// without returns a copy.
func (a attributes) without(name string) attributes {
	return slices.DeleteFunc(slices.Clone(a), func(f core.Field) bool { return f.Name == name })
}

// check holds the context to the specification. Errors call an attribute by its name after the prefix.
func (a attributes) check(prefix string) error {
	given := make(map[string]bool, len(a))
	for _, f := range a {
		if given[f.Name] {
			return core.Errorf(core.CodeBadStructure, "the CloudEvent has %s twice", core.Quote(prefix+f.Name))
		}
		given[f.Name] = true
	}
	// The version comes first: what else is wrong may be right in another one.
	if v := a.text("specversion"); v != "" && v != version {
		return core.Errorf(core.CodeBadValue, "the CloudEvent's %sspecversion is %s, and only %s is read", prefix, core.Quote(v), version)
	}
	var missing []string
	for _, name := range required {
		if !given[name] {
			missing = append(missing, core.Quote(prefix+name))
		}
	}
	if missing != nil {
		return core.Errorf(core.CodeBadStructure, "the CloudEvent lacks the required %s", strings.Join(missing, " and "))
	}
	for _, f := range a {
		if fault := faultOf(f); fault != "" {
			return core.Errorf(core.CodeBadValue, "the CloudEvent's %s %s", core.Quote(prefix+f.Name), fault)
		}
	}
	return nil
}

func faultOf(f core.Field) string {
	value, isText := f.Value.Text()
	n, isInt := f.Value.Int()
	switch {
	case f.Name == "" || f.Name == dataName || strings.ContainsFunc(f.Name, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }):
		return `is no name for an attribute, which has only a to z and 0 to 9, and is not "data"`
	case value == "" && (slices.Contains(required, f.Name) || slices.Contains(optional, f.Name)):
		return "must be a string that is not empty"
	case !isText && f.Value.Type() != core.TypeBool && (!isInt || n < math.MinInt32 || n > math.MaxInt32):
		return "must be a string, a boolean or an integer of 32 bits; put anything else in the data"
	case !utf8.ValidString(value):
		return "is not UTF-8"
	case strings.ContainsFunc(value, unicode.IsControl):
		return "must hold no line end or other control character"
	case f.Name == contentTypeName && !isMediaType(value):
		return "must be a media type, such as application/json, not " + core.Quote(value)
	case f.Name == "time":
		if _, err := parseTime(value); err != nil {
			return "must be RFC 3339, such as 2026-01-05T09:30:00Z, not " + core.Quote(value)
		}
	}
	return ""
}

func isMediaType(text string) bool {
	name, _, err := mime.ParseMediaType(text)
	return err == nil && strings.Contains(name, "/") && !strings.ContainsFunc(text, unicode.IsControl)
}

// parseTime takes a leap second, which RFC 3339 has and Go has not, for the second before it.
func parseTime(text string) (time.Time, error) {
	if minute := len("2006-01-02T15:04"); len(text) > minute && strings.HasPrefix(text[minute:], ":60") {
		text = text[:minute] + ":59" + text[minute+3:]
	}
	return time.Parse(time.RFC3339Nano, strings.ToUpper(text))
}

// shadowsContext reports whether a name in the data, but for any further "@" before it, would be taken for the
// context or a part of it. The event has such a name with one more.
func shadowsContext(name string) bool {
	first, _, _ := strings.Cut(strings.TrimLeft(name, "@"), ".")
	return first == contextName[1:] && name[0] == '@'
}
