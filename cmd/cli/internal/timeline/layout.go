package timeline

import (
	"fmt"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// directives are those of strptime, as parts of a Go layout.
var directives = map[byte]string{
	'Y': "2006", 'y': "06", 'm': "1", 'd': "2", 'e': "_2", 'j': "002", 'b': "Jan", 'B': "January", 'a': "Mon", 'A': "Monday",
	'H': "15", 'I': "3", 'M': "04", 'S': "05", 'f': "999999999", 'p': "PM", 'z': "Z0700", 'Z': "MST",
	'F': "2006-01-02", 'T': "15:04:05", '%': "%",
}

// goLayout returns a layout as Go writes it, given that or one for strptime.
func goLayout(format string) (string, error) {
	var layout strings.Builder
	for i := 0; i < len(format); i++ {
		if format[i] != '%' {
			layout.WriteByte(format[i])
			continue
		}
		if i++; i == len(format) || directives[format[i]] == "" {
			return "", fmt.Errorf("--time-format has the unknown directive %s", core.Quote(format[i-1:min(i+1, len(format))]))
		}
		part := directives[format[i]]
		if touches := i+1 < len(format) && format[i+1] == '%' || i >= 3 && format[i-3] == '%'; touches && len(part) == 1 && part != "%" {
			part = "0" + part // with nothing between two numbers, each needs its full width
		}
		layout.WriteString(part)
	}
	if sample := time.Date(2026, 11, 28, 20, 37, 49, 0, time.UTC); sample.Format(layout.String()) == layout.String() {
		return "", fmt.Errorf(`--time-format %s is none of rfc3339, s, ms, us, ns and spreadsheet, nor a layout such as "%%d/%%m/%%Y %%H:%%M:%%S" or "02/01/2006 15:04:05"`,
			core.Quote(format))
	}
	return layout.String(), nil
}

var (
	commonDates = []string{"%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%b %e", "%d/%b/%Y:"}
	commonTimes = []string{"", " %H:%M", " %T", " %I:%M %p", " %I:%M:%S %p", "%T %z"}
)

// fittingLayouts returns the end of a message, with the common layouts that can read a time. They are only
// offered, because one date does not show whether a file puts the day or the month first.
func fittingLayouts(text string) string {
	var fitting []string
	for _, date := range commonDates {
		for _, clock := range commonTimes {
			layout, _ := goLayout(date + clock) // all of them are valid
			if _, err := time.Parse(layout, text); err == nil {
				fitting = append(fitting, "'"+date+clock+"'")
			}
		}
	}
	if len(fitting) == 0 {
		return ""
	}
	return " " + strings.Join(fitting, " or ")
}
