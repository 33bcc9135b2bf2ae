package operatortest

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
)

var kinds = regexp.MustCompile(`\[[A-Z]+\]`)

// Expand writes out the shorthand [AB], which stands for a filter of the events whose kind is A or B.
func Expand(subscription string) string {
	return kinds.ReplaceAllStringFunc(subscription, func(letters string) string {
		values := strings.Join(strings.Split(strings.Trim(letters, "[]"), ""), "</value><value>")
		return `<filter><IN name="kind"><value>` + values + `</value></IN></filter>`
	})
}

// script reads events such as "A1 B1@2.5,host=x": an id, whose first letter is the attribute kind; the second
// at which it happens, if that is not one after its predecessor's; and other attributes.
func script(t T, text string) (events []*core.Event) {
	t.Helper()
	second := 0.0
	for word := range strings.FieldsSeq(text) {
		pairs := strings.Split(word, ",")
		id, at, timed := strings.Cut(pairs[0], "@")
		pairs[0] = "kind=" + id[:1]
		e, err := parser.Pairs(pairs)
		ct.Must(t, err)
		if second++; timed {
			second, err = strconv.ParseFloat(at, 64)
			ct.Must(t, err)
		}
		e.ID, e.Time = id, time.Unix(0, 0).Add(time.Duration(second*float64(time.Second)).Round(time.Millisecond))
		events = append(events, e)
	}
	return events
}
