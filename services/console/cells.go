package console

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

// longestCell bounds a reply, whose cells may hold whatever a client has sent.
const longestCell = 2000

func shorten(text string) string {
	if len(text) <= longestCell {
		return text
	}
	return fmt.Sprintf("%s… (%d more bytes)", strings.ToValidUTF8(text[:longestCell], ""), len(text)-longestCell)
}

func resolve(c panel.Cell) panel.Cell {
	if lazy, ok := c.(func() panel.Cell); ok {
		return lazy()
	}
	return c
}

// reading is a cell as it is searched and sorted. Numbers travel as text, which JavaScript cannot round.
type reading struct {
	kind, text string
	number     core.Value // absent if the cell sorts by its text
}

func read(c panel.Cell) reading {
	switch c := c.(type) {
	case nil:
		return reading{kind: "text"}
	case bool:
		if c {
			return reading{kind: "text", text: "yes"}
		}
		return reading{kind: "text", text: "no"}
	case time.Time:
		if c.IsZero() {
			return reading{kind: "text"}
		}
		return reading{"time", c.UTC().Format(time.RFC3339Nano), core.IntValue(c.UnixMicro())}
	case time.Duration:
		return reading{"duration", durationText(c), core.IntValue(int64(c))}
	case panel.Bytes:
		return reading{"bytes", strconv.FormatInt(int64(c), 10), core.IntValue(int64(c))}
	case panel.Code:
		return reading{kind: "code", text: string(c)}
	case panel.Badge:
		return reading{kind: "badge", text: c.Text}
	case panel.Link:
		count, _ := core.ParseNumber(c.Text) // a link is often a count of what it leads to
		return reading{"link", c.Text, count}
	case panel.Button, []panel.Button:
		return reading{kind: "buttons"}
	case fmt.Stringer:
		return reading{kind: "text", text: fmt.Sprint(c)}
	}
	switch v := reflect.ValueOf(c); {
	case v.CanInt():
		return reading{"integer", strconv.FormatInt(v.Int(), 10), core.IntValue(v.Int())}
	case v.CanUint():
		text := strconv.FormatUint(v.Uint(), 10)
		number, _ := core.ParseNumber(text)
		return reading{"integer", text, number}
	case v.CanFloat() && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0):
		return reading{"float", fmt.Sprint(c), core.FloatValue(v.Float())}
	}
	return reading{kind: "text", text: fmt.Sprint(c)}
}

// compare puts numbers before text.
func (r reading) compare(other reading) int {
	if order, ok := r.number.Compare(other.number); ok {
		return order
	}
	switch {
	case r.number.Present():
		return -1
	case other.number.Present():
		return 1
	}
	return strings.Compare(r.text, other.text)
}

func durationText(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day:
		return fmt.Sprintf("%dd %dh %dm", d/day, d%day/time.Hour, d%time.Hour/time.Minute)
	case d >= time.Hour:
		return fmt.Sprintf("%dh %dm", d/time.Hour, d%time.Hour/time.Minute)
	case d >= time.Minute:
		return fmt.Sprintf("%dm %ds", d/time.Minute, d%time.Minute/time.Second)
	case d >= time.Second:
		d = d.Round(time.Millisecond)
	}
	return d.String()
}

func (d *drawing) cell(c panel.Cell) object {
	c = resolve(c)
	r := read(c)
	drawn := object{"kind": r.kind, "text": shorten(r.text)}
	switch c := c.(type) {
	case panel.Badge:
		drawn["tone"] = c.Tone
	case panel.Link:
		drawn["panel"], drawn["query"] = c.Panel, c.Query
	case panel.Button:
		drawn["buttons"] = d.buttons(c)
	case []panel.Button:
		drawn["buttons"] = d.buttons(c...)
	}
	return drawn
}
