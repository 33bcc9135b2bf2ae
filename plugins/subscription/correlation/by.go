package correlation

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// ByParam declares the parameter by, for any operator that keeps separate state for each value of some attributes.
var ByParam = core.String("by").
	Doc("Attributes, separated by spaces, whose values in a match's last event keep matches apart; a match that lacks one is ignored.")

// By is the attributes that [ByParam] names. With none, all matches have one key.
type By []string

// mostKeyAttributes keeps reading a key, which is not metered, cheap even in an event of many attributes.
const mostKeyAttributes = 16

// ReadBy returns the value of [ByParam].
func ReadBy(a *core.Args) (By, error) {
	names := strings.Fields(a.String("by"))
	if a.Has("by") && len(names) == 0 {
		return nil, a.Errorf("by", `"by" names no attribute`)
	}
	if len(names) > mostKeyAttributes {
		return nil, a.Errorf("by", `"by" may name %d attributes at most, not %d`, mostKeyAttributes, len(names))
	}
	if strings.Contains(a.String("by"), ",") {
		return nil, a.Errorf("by", `"by" separates its attributes with spaces, not commas`)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		return nil, a.Errorf("by", `"by" names an attribute twice`)
	}
	return names, nil
}

// AppendKey appends bytes that are the same for events with equal values. It reports false if e lacks one.
func (by By) AppendKey(dst []byte, e *core.Event) ([]byte, bool) {
	for _, name := range by {
		v := e.Get(name)
		if !v.Present() {
			return dst, false
		}
		dst = withEveryDigit(v).AppendKey(dst)
	}
	return dst, true
}

// withEveryDigit keeps untyped text that is too long for an int, such as a serial number in a table, from
// counting as the float that its neighbours round to as well.
func withEveryDigit(v core.Value) core.Value {
	if _, isInt := v.Int(); v.Type() == core.TypeUntyped && !isInt && strings.Trim(v.String(), "-0123456789") == "" {
		return core.StringValue(v.String())
	}
	return v
}

// Ignore tells a trace why a match that ends with e, for which [By.AppendKey] has no key, is passed over.
func (by By) Ignore(b *core.Build, e *core.Event) {
	b.Remark(func() string {
		lacking := slices.IndexFunc(by, func(name string) bool { return !e.Get(name).Present() })
		return "ignores " + e.ID + ", which has no " + core.Quote(by[lacking])
	})
}

// Describe begins a line of a trace with the values that e has, as in `host="x" port=22: `.
func (by By) Describe(e *core.Event) string {
	if len(by) == 0 {
		return ""
	}
	pairs := make([]string, len(by))
	for i, name := range by {
		v := e.Get(name)
		text := v.String()
		if _, isNumber := v.Float(); !isNumber && v.Type() != core.TypeBool {
			text = core.Quote(text)
		}
		pairs[i] = name + "=" + text
	}
	return strings.Join(pairs, " ") + ": "
}
