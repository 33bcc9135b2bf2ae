package content_test

import (
	"fmt"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// workload is many selective subscriptions. The i-th event matches the i-th subscription and no other.
type workload struct {
	name         string
	subscription func(i int) string
	event        func(i int) string
}

func inFilter(format string, args ...any) string {
	return "<filter>" + fmt.Sprintf(format, args...) + "</filter>"
}

// scatter maps different numbers to different ones, in no order.
func scatter(i int) int { return int(uint32(i) * 2654435761 % (1 << 24)) }

var workloads = []workload{
	{
		"equality",
		func(i int) string { return inFilter(`<EQ name="user" value="u%d"/>`, i) },
		func(i int) string { return fmt.Sprintf(`{"user":"u%d","kind":"order","price":12.5}`, i) },
	},
	{
		"common-and-rare",
		func(i int) string {
			return inFilter(`<EQ name="kind" value="order"/><GT name="price" value="10"/><EQ name="user" value="u%d"/>`, i)
		},
		func(i int) string { return fmt.Sprintf(`{"user":"u%d","kind":"order","price":12.5}`, i) },
	},
	{
		"prefix",
		func(i int) string { return inFilter(`<PF name="path" value="/home/%d/"/>`, i) },
		func(i int) string { return fmt.Sprintf(`{"path":"/home/%d/notes.txt","size":120}`, i) },
	},
	{
		"substring",
		func(i int) string { return inFilter(`<SS name="line" value="order %d failed"/>`, i) },
		func(i int) string { return fmt.Sprintf(`{"line":"warning: order %d failed twice"}`, i) },
	},
	{
		"range",
		func(i int) string {
			return inFilter(`<GE name="price" value="%d"/><LT name="price" value="%d"/>`, scatter(i), scatter(i)+1)
		},
		func(i int) string { return fmt.Sprintf(`{"price":%d.5,"kind":"order"}`, scatter(i)) },
	},
	{
		"equality-and-range",
		func(i int) string {
			return inFilter(`<EQ name="symbol" value="S%d"/><GE name="price" value="%d"/><LT name="price" value="%d"/>`, i%500, i/500, i/500+1)
		},
		func(i int) string { return fmt.Sprintf(`{"symbol":"S%d","price":%d.5}`, i%500, i/500) },
	},
	{
		"topic",
		func(i int) string { return fmt.Sprintf(`<topic>/plant/*/%d/**</topic>`, i) },
		func(i int) string { return fmt.Sprintf(`{"@topic":"/plant/north/%d/temperature","value":21.5}`, i) },
	},
	{
		"eight-fields",
		func(i int) string {
			return inFilter(`<EQ name="f%d" value="v%d"/><PF name="f%d" value="p%d-"/>`, i%8, i, (i+1+i/8%7)%8, i%100)
		},
		func(i int) string {
			fields := make([]string, 8)
			for f := range fields {
				fields[f] = fmt.Sprintf(`"f%d":"p%d-%d"`, f, i%100, i)
			}
			fields[i%8] = fmt.Sprintf(`"f%d":"v%d"`, i%8, i)
			return "{" + strings.Join(fields, ",") + "}"
		},
	},
}

// counting passes on an index's candidates and counts them.
type counting struct {
	core.Index
	candidates *int
}

func (c counting) Match(e *core.Event, candidates []*core.Leaf) []*core.Leaf {
	found := c.Index.Match(e, candidates)
	*c.candidates += len(found) - len(candidates)
	return found
}
