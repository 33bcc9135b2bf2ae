package timeline

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Times reads each event's time from one of its attributes.
type Times struct {
	attribute string
	format    string        // as it was given
	unit      time.Duration // of a number; zero if the format is for text
	layout    string        // empty for RFC 3339
	yearless  bool
	zone      *time.Location
}

const day = 24 * time.Hour

var units = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond, "%s": time.Second, "spreadsheet": day}

// NewTimes checks a format and a zone, either of which may be empty.
func NewTimes(attribute, format, zone string) (t *Times, err error) {
	t = &Times{attribute: attribute, format: format, unit: units[strings.ToLower(format)]}
	switch {
	case format == "":
		t.unit = time.Millisecond
	case t.unit == 0 && !strings.EqualFold(format, "rfc3339"):
		if t.layout, err = goLayout(plainSpaces.Replace(format)); err != nil {
			return nil, err
		}
		t.yearless = !strings.Contains(t.layout, "06")
	}
	t.zone, err = loadZone(zone)
	return t, err
}

// of returns an event's time, and a warning if it may not be what was meant. A clock time that its zone
// has twice is taken as the first of the two that is not before expected.
func (t *Times) of(e *core.Event, expected time.Time) (when time.Time, doubt string, err error) {
	v := e.Get(t.attribute)
	if !v.Present() {
		var names []string
		e.Walk(func(name string, _ core.Value) { names = append(names, name) })
		return when, "", core.Errorf(core.CodeBadValue, "the event lacks %s, which --time-from names%s",
			core.Quote(t.attribute), core.Suggest(t.attribute, names))
	}
	if t.unit != 0 {
		if number, ok := numberOf(v); ok && t.unit == day {
			when, err = t.serial(number, expected)
			return when, "", err
		} else if ok {
			return t.counted(number)
		} else if t.format != "" {
			return when, "", t.unreadable(v.String(), "a number")
		}
	}
	if when, err = t.written(plainSpaces.Replace(strings.TrimSpace(v.String())), expected); err == nil && t.yearless {
		doubt = fmt.Sprintf("--time-format has no year, so %d is assumed", assumedYear)
	}
	return when.UTC(), doubt, err
}

func (t *Times) unreadable(text, wanted string) error {
	return core.Errorf(core.CodeBadValue, "the time %s in %s is not %s; say how to read it with --time-format%s",
		core.Quote(text), core.Quote(t.attribute), wanted, fittingLayouts(text))
}

// numberOf returns an int, or else the digits of a number, so that a fraction is read exactly.
func numberOf(v core.Value) (core.Value, bool) {
	if _, ok := v.Int(); ok {
		return v, true
	}
	text := strings.TrimSpace(v.String())
	_, ok := core.ParseNumber(text)
	return core.UntypedValue(text), ok
}

// The years 1 to 9999, which RFC 3339 can write.
const earliestSecond, latestSecond = -62135596799, 253402300799

func (t *Times) counted(number core.Value) (when time.Time, doubt string, err error) {
	perSecond := int64(time.Second / t.unit)
	rough, _ := number.Float()
	if seconds := rough / float64(perSecond); seconds < earliestSecond || seconds > latestSecond || math.Abs(rough) >= math.MaxInt64 {
		return when, "", core.Errorf(core.CodeBadValue,
			"the time %s in %s is out of range; give its unit with --time-format s, ms, us or ns", number, core.Quote(t.attribute))
	}
	if text, _ := number.Text(); strings.Contains(text, "E") && shortened.MatchString(text) {
		return when, "", core.Errorf(core.CodeBadValue,
			"the time %s in %s has lost digits, as a spreadsheet shortens long numbers; format the column as a whole number and save it again",
			text, core.Quote(t.attribute))
	}
	whole, fraction := split(number)
	when = time.Unix(whole/perSecond, whole%perSecond*int64(t.unit)+int64(math.Round(fraction*float64(t.unit)))).UTC()
	if t.format == "" && when.Year() < 1973 {
		doubt = fmt.Sprintf("the time %s is read as milliseconds, which makes it %s; if it counts seconds, give --time-format s",
			number, when.Format(time.RFC3339Nano))
		if 30_000 < rough && rough < 70_000 {
			doubt += "; if it is a spreadsheet's date, --time-format spreadsheet"
		}
	}
	return when, doubt, nil
}

// serial reads the days since the end of 1899 by which spreadsheets count. Their digits reach to milliseconds.
func (t *Times) serial(number core.Value, expected time.Time) (time.Time, error) {
	// Excel takes 1900 for a leap year, so programs agree only from its March on.
	const march1900, year1970, year10000 = 61, 25569, 2958466
	days, _ := number.Float()
	if days < march1900 || days >= year10000 {
		return time.Time{}, core.Errorf(core.CodeBadValue, "the time %s in %s is not a spreadsheet's date, such as 46156.5", number, core.Quote(t.attribute))
	}
	wall := time.UnixMilli(int64(math.Round((days - year1970) * float64(day.Milliseconds())))).UTC()
	return inZone(wall, t.zone, expected).UTC(), nil
}

// split parts a number at its decimal point. A float would round away the nanoseconds of a time in seconds.
func split(number core.Value) (whole int64, fraction float64) {
	if n, ok := number.Int(); ok {
		return n, 0
	}
	text := number.String()
	if strings.ContainsAny(text, "eE") {
		f, _ := number.Float()
		text = strconv.FormatFloat(f, 'f', -1, 64)
	}
	before, after, _ := strings.Cut(text, ".")
	whole, _ = strconv.ParseInt(before, 10, 64)
	fraction, _ = strconv.ParseFloat("0."+after, 64)
	if text[0] == '-' {
		fraction = -fraction
	}
	return whole, fraction
}

// assumedYear is a leap year, so that any day of a log without years is a date.
const assumedYear = 2000

// yearFirst are the near relatives of RFC 3339 that can mean only one thing.
var yearFirst = []string{
	time.DateOnly, "2006-01-02 15:04", "2006-01-02T15:04", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700",
	"2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05Z07", "2006-01-02 15:04:05 Z0700", "2006-01-02 15:04:05 Z07:00",
	"2006/01/02", "2006/01/02 15:04", "2006/01/02 15:04:05",
}

var (
	colonInOffset = regexp.MustCompile(`\d ?[+-]\d\d:\d\d($|[^:])`)
	halfOfDay     = regexp.MustCompile(`[ap]m\b`)
	// shortened is how a spreadsheet saves a long number that it shows with six digits.
	shortened = regexp.MustCompile(`^\d(\.\d{1,5})?E\+\d\d$`)
	// dotNetDate is how ConvertTo-Json of Windows PowerShell writes a time. The offset does not change the instant.
	dotNetDate = regexp.MustCompile(`^/Date\((-?\d{1,14})(?:[+-]\d{4})?\)/$`)
	// Many programs now put a no-break space before AM and PM.
	plainSpaces = strings.NewReplacer("\u00a0", " ", "\u202f", " ")
)

func (t *Times) written(text string, expected time.Time) (time.Time, error) {
	layout := t.layout
	if layout == "" {
		if strings.HasPrefix(text, "/Date(") && dotNetDate.MatchString(text) {
			return core.ParseTime(dotNetDate.FindStringSubmatch(text)[1])
		}
		if _, isNumber := core.ParseNumber(text); isNumber {
			return time.Time{}, t.unreadable(text, "RFC 3339")
		}
		when, err := core.ParseTime(text)
		for _, shorter := range yearFirst {
			if err != nil {
				when, err = time.Parse(shorter, text)
			}
		}
		switch {
		case err != nil:
			return when, t.unreadable(text, "RFC 3339, such as 2026-01-05T09:30:00Z")
		case strings.ContainsAny(text[len(time.DateOnly):], "Zz+-"):
			return when, nil
		}
		return inZone(when, t.zone, expected), nil
	}
	spelt := text
	if t.yearless {
		layout, spelt = "2006 "+layout, strconv.Itoa(assumedYear)+" "+text
	}
	if strings.Contains(layout, "Z0700") && colonInOffset.MatchString(text) { // %z takes both
		layout = strings.Replace(layout, "Z0700", "Z07:00", 1)
	}
	if strings.Contains(layout, "PM") {
		spelt = halfOfDay.ReplaceAllStringFunc(spelt, strings.ToUpper)
	}
	when, err := time.ParseInLocation(layout, spelt, time.UTC)
	switch name, offset := when.Zone(); {
	case err != nil:
		return when, t.unreadable(text, "in the layout "+core.Quote(t.format))
	case strings.Contains(layout, "-07") || strings.Contains(layout, "Z07"):
		return when, nil
	case !strings.Contains(layout, "MST"):
		return inZone(when, t.zone, expected), nil
	case name == "UTC" || name == "GMT" || offset != 0:
		return when, nil
	}
	// Go takes an abbreviation that it does not know for UTC.
	if when, _ = time.ParseInLocation(layout, spelt, t.zone); when.Location() != t.zone {
		return when, core.Errorf(core.CodeBadValue,
			"the time %s abbreviates its zone, which is ambiguous; name it with --time-zone, such as Europe/Oslo", core.Quote(text))
	}
	return when, nil
}
