package wire

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Forever is the length of time that is written "infinity".
const Forever = time.Duration(math.MaxInt64)

// Moment is a time in nanoseconds since 1970.
type Moment int64

// Never is the expiry of what lasts for ever.
const Never = Moment(math.MaxInt64)

// At returns the moment of a time.
func At(t time.Time) Moment { return Moment(t.UnixNano()) }

// Add returns the moment d later, which may be [Never].
func (m Moment) Add(d time.Duration) Moment {
	if m >= Never-Moment(d) {
		return Never
	}
	return m + Moment(d)
}

// Seconds reads the value of a parameter as a number of seconds, with or without a plus, or "infinity".
func Seconds(name, text string) (time.Duration, error) {
	if strings.EqualFold(text, "infinity") {
		return Forever, nil
	}
	digits := strings.TrimSpace(strings.TrimPrefix(text, "+"))
	seconds, err := strconv.ParseFloat(digits, 64)
	switch {
	case err != nil || strings.Trim(digits, "0123456789.") != "":
		return 0, core.Errorf(core.CodeBadValue, `%s is %s, and must be a number of seconds or "infinity"`, name, core.Quote(text))
	case seconds >= Forever.Seconds():
		return Forever, nil
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// Expiry reads kn_expires. Without one, something lasts for the usual time.
func Expiry(text string, now Moment, usual time.Duration) (Moment, error) {
	switch {
	case text == "":
		return now.Add(usual), nil
	case strings.EqualFold(text, "now"):
		return now, nil
	}
	d, err := Seconds(Expires, text)
	switch {
	case err != nil:
		return 0, core.Errorf(core.CodeBadValue, `%s is %s, and must be seconds since 1970, +seconds, "now" or "infinity"`, Expires, core.Quote(text))
	case text[0] == '+' || text[0] == ' ': // a plus that was not escaped arrives as a space
		return now.Add(d), nil
	}
	return Moment(d), nil
}
