package timeline_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/cmd/cli/internal/timeline"
	"github.com/espalier-pubsub/espalier/core"
)

func input(name, content string) timeline.Input {
	return timeline.Input{Name: name, Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }}
}

func readAll(inputs []timeline.Input, options timeline.Options) (events []*core.Event, late int, err error) {
	feed := timeline.Read(context.Background(), inputs, options)
	defer feed.Close()
	for err == nil {
		var items []timeline.Item
		items, err = feed.Next()
		for _, item := range items {
			if item.Event != nil {
				events = append(events, item.Event)
			} else if item.Late != nil {
				late += int(item.Late.Count)
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return events, late, err
}

func TestMergingIsAStableSortOfAllThatIsNotLate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type event struct {
			id string
			ms int
		}
		slack := rapid.IntRange(0, 12).Draw(t, "slack")
		var inputs []timeline.Input
		var kept []event
		wantLate := 0
		for file, moves := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(-6, 8), 1, 30), 1, 4).Draw(t, "moves") {
			var lines strings.Builder
			ms, latest := 1000, 0
			for line, move := range moves {
				ms += move
				e := event{fmt.Sprintf("%d.%d", file, line), ms}
				fmt.Fprintf(&lines, `{"@id":%q,"@time":%d}`+"\n", e.id, e.ms)
				if latest = max(latest, ms); latest-ms > slack {
					wantLate++
				} else {
					kept = append(kept, e)
				}
			}
			inputs = append(inputs, input(fmt.Sprint(file), lines.String()))
		}
		slices.SortStableFunc(kept, func(a, b event) int { return cmp.Compare(a.ms, b.ms) })

		order := timeline.Order{Slack: time.Duration(slack) * time.Millisecond, SkipLate: true, Memory: 1 << 20}
		got, late, err := readAll(inputs, timeline.Options{Order: &order})
		if err != nil || late != wantLate || !slices.EqualFunc(got, kept, func(g *core.Event, k event) bool { return g.ID == k.id }) {
			t.Fatalf("got %d events, %d late, %v; want %v and %d late", len(got), late, err, kept, wantLate)
		}
		order.SkipLate = false
		if _, _, err := readAll(inputs, timeline.Options{Order: &order}); (err != nil) != (wantLate > 0) {
			t.Fatalf("with %d late events the error is %v", wantLate, err)
		}
	})
}

func timeOf(format, zone, written string) (time.Time, error) {
	times, err := timeline.NewTimes("at", format, zone)
	if err != nil {
		return time.Time{}, err
	}
	events, _, err := readAll([]timeline.Input{input("t", fmt.Sprintf(`{"at":%q}`, written))}, timeline.Options{Times: times})
	if err != nil {
		return time.Time{}, err
	}
	return events[0].Time, nil
}

func TestNumbersOfEveryUnitKeepTheirNanoseconds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nanos := rapid.Int64Range(1e9, 4e18).Draw(t, "nanos")
		digits := fmt.Sprint(nanos)
		for unit, decimals := range map[string]int{"s": 9, "ms": 6, "us": 3, "ns": 0} {
			written := strings.TrimSuffix(digits[:len(digits)-decimals]+"."+digits[len(digits)-decimals:], ".")
			if got, err := timeOf(unit, "", written); err != nil || got.UnixNano() != nanos {
				t.Fatalf("%s %s is %v, %v", written, unit, got, err)
			}
		}
	})
}

func TestLayouts(t *testing.T) {
	for _, c := range []struct{ format, zone, written, want string }{
		{"%Y%m%d%H%M%S", "", "20260105093000", "2026-01-05T09:30:00Z"},
		{"%d.%m.%y %H:%M:%S,%f", "+01", "5.1.26 10:30:00,25", "2026-01-05T09:30:00.25Z"},
		{"%F %T", "Asia/Kolkata", "2026-01-05 15:00:00", "2026-01-05T09:30:00Z"},
		{"%m/%d/%Y %I:%M %p", "", "1/5/2026 9:30 pm", "2026-01-05T21:30:00Z"},
		{"%b %e %T", "", "Feb 29 09:30:00", "2000-02-29T09:30:00Z"},
		{"%F %T%z", "", "2026-01-05 10:30:00+01:00", "2026-01-05T09:30:00Z"},
		{"%F %T%z", "", "2026-01-05 10:30:00+0100", "2026-01-05T09:30:00Z"},
		{"%s", "", "1767605400", "2026-01-05T09:30:00Z"},
		{"%F %T %Z", "Europe/Oslo", "2026-07-05 11:30:00 CEST", "2026-07-05T09:30:00Z"},
		{"%F %T %Z", "", "2026-07-05 11:30:00 CEST", "name it with --time-zone"},
		{"rfc3339", "Europe/Oslo", "2026-01-05T09:30:00Z", "2026-01-05T09:30:00Z"},
		{"rfc3339", "", "1767605400", "is not RFC 3339"},
		{"", "Europe/Oslo", "2026-01-05", "2026-01-04T23:00:00Z"},
		{"", "+01:00", "2026/01/05 10:30", "2026-01-05T09:30:00Z"},
		{"", "Europe/Oslo", "2026-01-05 11:30:00.5+02", "2026-01-05T09:30:00.5Z"},
		{"", "", "01/02/2026 10:00", "say how to read it with --time-format '%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'"},
		{"", "", "05/Jan/2026:01:30:00 -0800", "--time-format '%d/%b/%Y:%T %z'"},
		{"", "", "1.76761E+12", "has lost digits"},
		{"%d/%m/%Y", "", "01/13/2026", `not in the layout "%d/%m/%Y"`},
		{"%Q", "", "", `unknown directive "%Q"`},
	} {
		when, err := timeOf(c.format, c.zone, c.written)
		got := when.Format(time.RFC3339Nano)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q as %q in %q: got %s, want %s", c.written, c.format, c.zone, got, c.want)
		}
	}
}
