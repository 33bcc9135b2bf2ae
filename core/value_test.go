package core_test

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/core"
)

func TestNumbersCompareExactly(t *testing.T) {
	var numbers []core.Value
	var exact []*big.Float
	for _, base := range []int64{0, 30, 1 << 53, -1 << 53, math.MaxInt64 - 1, math.MinInt64 + 1} {
		for _, n := range []int64{base - 1, base, base + 1} {
			numbers = append(numbers, core.IntValue(n), core.UntypedValue(fmt.Sprint(n)), core.FloatValue(float64(n)), core.FloatValue(float64(n)+0.5))
			exact = append(exact, new(big.Float).SetInt64(n), new(big.Float).SetInt64(n), big.NewFloat(float64(n)), big.NewFloat(float64(n)+0.5))
		}
	}
	for i, v := range numbers {
		for j, w := range numbers {
			order, ok := v.Compare(w)
			if want := exact[i].Cmp(exact[j]); !ok || order != want || bytes.Equal(v.AppendKey(nil), w.AppendKey(nil)) != (want == 0) {
				t.Errorf("%s %v against %s %v gives %d, %v; want %d, and the same key only if equal", v.Type(), v, w.Type(), w, order, ok, want)
			}
		}
	}
}

func TestUntypedTextTakesTheOtherSidesType(t *testing.T) {
	untyped := core.UntypedValue
	for _, c := range []struct {
		v, w core.Value
		want string
	}{
		{untyped("3e1"), core.IntValue(30), "0 true"},
		{untyped("30"), core.StringValue("30.0"), "-1 true"},
		{untyped("true"), core.BoolValue(false), "1 true"},
		{untyped("9"), untyped("10"), "-1 true"},
		{untyped("007"), untyped("7"), "-1 true"},
		{untyped("007"), core.IntValue(7), "0 false"},
		{core.StringValue("7"), core.IntValue(7), "0 false"},
		{core.FloatValue(math.NaN()), core.FloatValue(math.NaN()), "0 false"},
	} {
		equal(t, fmt.Sprint(c.v.Compare(c.w)), c.want)
	}
}

func TestNamesReachIntoRecordsListsAndTheEnvelope(t *testing.T) {
	total := func(n int64) core.Value { return core.RecordValue(core.Field{Name: "total", Value: core.IntValue(n)}) }
	e := &core.Event{ID: "e1", Topic: "/a/7", Time: time.UnixMilli(5), Fields: []core.Field{
		{Name: "order", Value: core.ListValue(total(1), total(2))},
		{Name: "order.total", Value: core.IntValue(3)},
		{Name: "nothing", Value: core.NullValue()},
		{Name: "@other", Value: core.BoolValue(true)},
	}}
	values := func(e *core.Event, name string) string {
		var seen []core.Value
		e.Any(name, func(v core.Value) bool { seen = append(seen, v); return false })
		return fmt.Sprint(seen)
	}
	for name, want := range map[string]string{
		"order.total": "[1 2 3]", "order": "[]", "nothing": "[]", "@other": "[true]", "@topic": "[a/7]",
		"@topic.2": "[7]", "@topic.3": "[]", "@time": "[5]", "yancees.id": "[e1]", "@publisher": "[]",
	} {
		equal(t, name+values(e, name), name+want)
	}
	equal(t, values(e.With("order.total", core.IntValue(9)), "order.total"), "[9]")
	equal(t, values(e.Without("order"), "order.total"), "[]")
	equal(t, values(e, "order.total"), "[1 2 3]")
}

func anyValue(depth int) *rapid.Generator[core.Value] {
	kinds := []*rapid.Generator[core.Value]{
		rapid.Map(rapid.String(), core.StringValue), rapid.Map(rapid.StringMatching(`[0-9.]{0,3}|true`), core.UntypedValue),
		rapid.Map(rapid.Int64(), core.IntValue), rapid.Map(rapid.Float64(), core.FloatValue), rapid.Map(rapid.Bool(), core.BoolValue),
		rapid.Map(rapid.SliceOf(rapid.Byte()), core.BytesValue), rapid.Just(core.NullValue()),
	}
	if depth > 0 {
		items := rapid.SliceOfN(anyValue(depth-1), 0, 3)
		kinds = append(kinds, rapid.Map(items, func(v []core.Value) core.Value { return core.ListValue(v...) }),
			rapid.Map(anyValue(depth-1), func(v core.Value) core.Value { return core.RecordValue(core.Field{Name: "f", Value: v}) }))
	}
	return rapid.OneOf(kinds...)
}

func TestTheBinaryFormIsExactAndNoticesACut(t *testing.T) {
	limits, values := core.DefaultLimits(), anyValue(3)
	var spare core.Event
	for seed := range 300 {
		e := &core.Event{ID: fmt.Sprint(seed), Topic: "/t", Time: epoch.Add(time.Duration(seed)), Body: []byte{0},
			Fields: []core.Field{{Name: "v", Value: values.Example(seed)}}}
		data := core.AppendEvent(nil, e)
		back, err := core.DecodeEvent(data, &limits)
		must(t, err)
		equal(t, back.Identical(e), true)
		must(t, core.DecodeEventInto(&spare, data, &limits))
		equal(t, spare.Identical(e), true)
		_, err = core.DecodeEvent(data[:seed%len(data)], &limits)
		refused(t, err, core.CodeSyntax)
		refused(t, core.DecodeEventInto(&spare, data[:seed%len(data)], &limits), core.CodeSyntax)
	}
}

func FuzzDecodeEvent(f *testing.F) {
	f.Add(core.AppendEvent(nil, numbered("A", 1).With("list", core.ListValue(core.RecordValue(), core.UntypedValue("1")))))
	limits := core.DefaultLimits()
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := core.DecodeEvent(data, &limits)
		spare := numbered("old", 7)
		equal(t, core.DecodeEventInto(spare, data, &limits) == nil, err == nil)
		if err == nil {
			equal(t, spare.Identical(e), true)
			back, err := core.DecodeEvent(core.AppendEvent(nil, e), &limits)
			must(t, err)
			equal(t, back.Identical(e), true)
		}
	})
}

func TestUnits(t *testing.T) {
	for text, want := range map[string]time.Duration{"500": 500 * time.Millisecond, "1.5s": 1500 * time.Millisecond, "2 M": 2 * time.Minute, "7d": 168 * time.Hour} {
		got, err := core.ParseDuration(text)
		must(t, err)
		equal(t, got, want)
	}
	for text, want := range map[string]int{"512": 512, "64 kib": 64 << 10, "1.5MB": 1_500_000} {
		got, err := core.ParseSize(text)
		must(t, err)
		equal(t, got, want)
	}
	for _, text := range []string{"2026-01-05T09:30:00Z", "2026-01-05 09:30:00", "2026-01-05T10:30:00+01:00", "1767605400000"} {
		got, err := core.ParseTime(text)
		must(t, err)
		equal(t, got.Equal(epoch), true)
	}
	_, err := core.ParseDuration("1,5s")
	refused(t, err, core.CodeBadValue, "decimal point")
	_, err = core.ParseSize("-1")
	refused(t, err, core.CodeBadValue)
	_, err = core.ParseTime("05/01/2026")
	refused(t, err, core.CodeBadValue, "RFC 3339")
}

func TestACloneIsEqualAndSharesNoText(t *testing.T) {
	message := strings.Repeat("12", 50)
	v := core.RecordValue(core.Field{Name: message[:1], Value: core.ListValue(core.UntypedValue(message[:2]), core.IntValue(3))})
	clone := v.Clone()
	equal(t, clone.String(), v.String())
	equal(t, clone.Fields()[0].Value.Items()[0].Equal(core.IntValue(12)), true)
	for _, text := range []string{clone.Fields()[0].Name, clone.Fields()[0].Value.Items()[0].String()} {
		equal(t, unsafe.StringData(text) == unsafe.StringData(message), false)
	}
}
