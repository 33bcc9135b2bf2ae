package core

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// ParseDuration reads milliseconds, or a number with a unit: 500ms, 5s, 2m, 1h, 7d, 1h30m.
func ParseDuration(text string) (time.Duration, error) {
	spelt, scale := strings.ToLower(strings.ReplaceAll(text, " ", "")), time.Duration(1)
	if days, ok := strings.CutSuffix(spelt, "d"); ok {
		spelt, scale = days+"h", 24
	} else if _, ok := ParseNumber(spelt); ok {
		spelt += "ms"
	}
	d, err := time.ParseDuration(spelt)
	if err != nil || d < 0 || d > maxDuration/scale {
		return 0, Errorf(CodeBadValue, "%s is not a duration: write milliseconds, or 500ms, 5s, 2m, 1h, up to 100 years%s",
			Quote(text), separatorHint(text))
	}
	return d * scale, nil
}

// maxDuration keeps a time plus a duration within the range of nanoseconds since 1970.
const maxDuration = 100 * 365 * 24 * time.Hour

var sizeUnits = []struct {
	name  string
	bytes int
}{{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}, {"B", 1}}

// ParseSize reads a number of bytes, with an optional unit: 512, 64KiB, 2MiB, 1GB.
func ParseSize(text string) (int, error) {
	digits, scale := strings.ToLower(text), 1
	for _, unit := range sizeUnits {
		if rest, ok := strings.CutSuffix(digits, strings.ToLower(unit.name)); ok {
			digits, scale = strings.TrimSpace(rest), unit.bytes
			break
		}
	}
	number, ok := ParseNumber(digits)
	n, _ := number.Float()
	if n *= float64(scale); !ok || n < 0 || n >= math.MaxInt {
		return 0, Errorf(CodeBadValue, "%s is not a size: write bytes, or 64KiB, 2MiB, 1GiB%s", Quote(text), separatorHint(text))
	}
	return int(n), nil
}

// FormatSize writes a number of bytes in the largest unit that divides it.
func FormatSize(bytes int) string {
	for _, unit := range sizeUnits[:3] {
		if bytes > 0 && bytes%unit.bytes == 0 {
			return strconv.Itoa(bytes/unit.bytes) + unit.name
		}
	}
	return strconv.Itoa(bytes) + "B"
}

var timeLayouts = [...]string{time.RFC3339Nano, "2006-01-02T15:04:05.999999999", "2006-01-02T15:04:05.999999999Z0700"}

// ParseTime reads RFC 3339 (a space for the T is fine, and no zone means UTC) or milliseconds since 1970.
func ParseTime(text string) (time.Time, error) {
	if number, ok := ParseNumber(text); ok {
		if ms, _ := number.Float(); ms >= minMillis && ms <= maxMillis {
			whole, fraction := math.Modf(ms)
			return time.UnixMilli(int64(whole)).Add(time.Duration(math.Round(fraction*1e3)) * time.Microsecond).UTC(), nil
		}
		return time.Time{}, Errorf(CodeBadValue, "the time %s is out of range: a number counts milliseconds since 1970", text)
	}
	spelt := strings.ToUpper(text)
	if len(spelt) > 10 && spelt[10] == ' ' {
		spelt = spelt[:10] + "T" + spelt[11:]
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, spelt); err == nil {
			return t, nil
		}
	}
	return time.Time{}, Errorf(CodeBadValue,
		"%s is not a time: write RFC 3339, such as 2026-01-05T09:30:00Z, or milliseconds since 1970", Quote(text))
}

// RFC 3339 can write only the years 1 to 9999.
const (
	minMillis = -62135596799999
	maxMillis = 253402300799999
)

// TimeValue returns t as predicates see it: milliseconds since 1970, a float only if it has a fraction.
func TimeValue(t time.Time) Value {
	if rest := t.Nanosecond() % 1e6; rest != 0 {
		return FloatValue(float64(t.UnixMilli()) + float64(rest)/1e6)
	}
	return IntValue(t.UnixMilli())
}
