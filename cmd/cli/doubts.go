package cli

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/espalier-pubsub/espalier/core"
)

// doubts watches a replay for the usual reasons why a subscription silently selects nothing from a file.
type doubts struct {
	timed   bool     // the subscription gives a duration, and no event has lacked a time yet
	unseen  []string // attributes that it names, and that no event has had yet
	derived []string // names that it gives to results of its own
	pasted  []string // values with characters that were probably not meant
	first   *core.Event

	respelt map[string]string // other Unicode forms of its names and values, with the form that it has
	mixedUp string            // one of those that an event has in another form
}

// pastedValue finds what copying from a document brings along: curly quotes round a value, and what cannot be seen.
var pastedValue = regexp.MustCompile(`^[“„‘].*[”“’]$|[\x{a0}\x{202f}\p{Cf}]`)

func newDoubts(subscription *core.Element, components []core.Component) *doubts {
	d := &doubts{respelt: map[string]string{}}
	d.read(subscription, components)
	d.unseen = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(d.unseen))), func(name string) bool {
		return name == "" || name == "*" || core.MayNameEnvelope(name) || slices.Contains(d.derived, name)
	})
	return d
}

// read goes by the parameters that tags declare, where name and by stand for attributes, as they do in traces.
func (d *doubts) read(e *core.Element, components []core.Component) {
	if as, ok := e.Attr("as"); ok {
		d.derived = append(d.derived, as)
	}
	for _, c := range components {
		if declared := c.Declaration(); declared.Kind.OwnsTag() && e.Is(declared.Name) {
			d.readParameters(e, declared.Params)
		}
	}
	for _, child := range e.Children {
		d.read(child, components)
	}
}

func (d *doubts) readParameters(e *core.Element, params core.Params) {
	for _, p := range params {
		spec := p.Spec()
		value, given := e.Attr(spec.Name)
		if child := e.Child(spec.Name); child != nil {
			value, given = child.Text, true
		} else if spec.FromText && !given {
			value, given = e.Text, true
		}
		for _, form := range []norm.Form{norm.NFC, norm.NFD} {
			if other := form.String(value); other != value {
				d.respelt[other] = value
			}
		}
		switch {
		case !given:
		case spec.Type == core.ParamPart:
			for _, part := range e.Children {
				if part.Is(spec.Name) {
					d.readParameters(part, spec.Params)
				}
			}
		case spec.Type == core.ParamDuration:
			d.timed = true
		case spec.Name == "name":
			d.unseen = append(d.unseen, strings.Trim(value, " \t\r\n"))
		case spec.Name == "value" && pastedValue.MatchString(value):
			d.pasted = append(d.pasted, value)
		case spec.Name == "by":
			d.unseen = append(d.unseen, strings.Fields(value)...)
		}
	}
}

// about returns a warning of the event, or "".
func (d *doubts) about(e *core.Event) string {
	if d.first == nil {
		d.first = e
	}
	if len(d.respelt) > 0 && d.mixedUp == "" {
		d.mixedUp = d.respelt[e.Topic]
		e.Walk(func(name string, v core.Value) {
			text, _ := v.Text()
			d.mixedUp = cmp.Or(d.mixedUp, d.respelt[name], d.respelt[text])
		})
	}
	if d.unseen = slices.DeleteFunc(d.unseen, e.Has); d.timed && e.Time.IsZero() {
		d.timed = false
		return "the subscription depends on time, and this event has none; name the attribute that holds it with --time-from"
	}
	return ""
}

// whyNothing returns the warnings for a replay that ended without a notification.
func (d *doubts) whyNothing() (warnings []string) {
	if d.first == nil {
		return []string{"there are no events in the input"}
	}
	var present []string
	d.first.Walk(func(name string, _ core.Value) { present = append(present, name) })
	for _, name := range d.unseen {
		warnings = append(warnings, "nothing was selected, and no event has the attribute "+core.Quote(name)+core.Suggest(name, present))
	}
	for _, value := range d.pasted {
		warnings = append(warnings, "nothing was selected, and the value "+core.Quote(value)+" has curly quotes, a no-break space or an invisible character")
	}
	if d.mixedUp != "" {
		warnings = append(warnings, "nothing was selected, and the events spell "+core.Quote(d.mixedUp)+" with other code points; composed and decomposed letters are not equal")
	}
	return warnings
}
