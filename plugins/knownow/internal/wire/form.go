// Package wire has the bytes of the KnowNow protocol: forms, topic names, events as headers, expiry times, and
// the response formats simple and js.
package wire

import (
	"net/url"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// FormType is the content type of requests.
const FormType = "application/x-www-form-urlencoded"

// Param is one parameter of a request, or one header of an event.
type Param struct{ Name, Value string }

// Form is parameters in the order in which they were sent. Of several with one name, the last counts.
type Form []Param

// ParseForm reads pairs that are split by & or ;, no more of them than the limit on attributes. With an error
// it returns all that it could read, which may say where the refusal should go. The form shares no memory
// with the text.
func ParseForm(text string, limits *core.Limits) (form Form, err error) {
	form = make(Form, 0, 8)
	for text != "" {
		pair := text
		if end := strings.IndexByte(pair, '&'); end >= 0 {
			pair = pair[:end]
		}
		text = text[min(len(pair)+1, len(text)):]
		for pair := range strings.SplitSeq(pair, ";") {
			if pair == "" {
				continue
			}
			if len(form) == limits.Attributes {
				return form, limits.TooManyAttributes()
			}
			p, fault := parsePair(pair)
			if fault == nil {
				form = append(form, p)
			} else if err == nil {
				err = fault
			}
		}
	}
	return form, err
}

func parsePair(pair string) (p Param, err error) {
	name, value, _ := strings.Cut(pair, "=")
	if p.Name, err = unescape(name); err == nil {
		p.Value, err = unescape(value)
	}
	if err != nil {
		return p, core.Errorf(core.CodeSyntax, "the parameter %s is not form-encoded: %w; write %% as %%25", core.Quote(name), err)
	}
	return p, nil
}

func unescape(text string) (string, error) {
	if strings.IndexByte(text, '%') < 0 && strings.IndexByte(text, '+') < 0 {
		return strings.Clone(text), nil
	}
	return url.QueryUnescape(text)
}

// Lookup returns a parameter, and whether it was given. An empty value is not an absent one.
func (f Form) Lookup(name string) (value string, given bool) {
	for i := len(f) - 1; i >= 0; i-- {
		if f[i].Name == name {
			return f[i].Value, true
		}
	}
	return "", false
}

// Get returns a parameter, or "".
func (f Form) Get(name string) string {
	value, _ := f.Lookup(name)
	return value
}

// Has reports whether a parameter was given.
func (f Form) Has(name string) bool {
	_, given := f.Lookup(name)
	return given
}

// Without returns a copy that lacks the named parameters.
func (f Form) Without(names ...string) Form {
	return slices.DeleteFunc(slices.Clone(f), func(p Param) bool { return slices.Contains(names, p.Name) })
}

// With returns a copy in which the changes replace any parameters of their names.
func (f Form) With(changes ...Param) Form { return slices.Concat(f, changes).unique() }

// unique drops, in place, each parameter that a later one overrides.
func (f Form) unique() Form {
	const few = 16
	var last map[string]int
	if len(f) > few {
		last = make(map[string]int, len(f))
		for i, p := range f {
			last[p.Name] = i
		}
	}
	kept := f[:0]
	for i, p := range f {
		if last == nil && !f[i+1:].Has(p.Name) || last != nil && last[p.Name] == i {
			kept = append(kept, p)
		}
	}
	return kept
}

// Headers returns the parameters that describe an event or a route, each once, without those that steer the
// request. The manual's stray spellings become the usual ones.
func (f Form) Headers() Form {
	headers := make(Form, 0, len(f)+2)
	for _, p := range f {
		switch p.Name {
		case Method, To, From, StatusTo, StatusFrom, ResponseFormat, ResponseFlush, MaxAge, MaxN, SinceCheckpoint:
			continue
		case "kn_filterparm":
			p.Name = FilterParams
		case "kn_deletion":
			p.Name = Deletions
		case "kn_route_uri":
			p.Name = URI
		case "kn_max_queue_lenght", "kn_max_queue_length": //nolint:misspell // as in the manual
			p.Name = MaxQueueSize
		}
		headers = append(headers, p)
	}
	return headers.unique()
}

// Encode writes the form as ParseForm reads it.
func (f Form) Encode() string {
	var text strings.Builder
	for i, p := range f {
		if i > 0 {
			text.WriteByte('&')
		}
		text.WriteString(url.QueryEscape(p.Name) + "=" + url.QueryEscape(p.Value))
	}
	return text.String()
}
