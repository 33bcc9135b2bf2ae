package parser

import (
	"regexp"

	"github.com/espalier-pubsub/espalier/core"
)

// What is doubted here may be meant, so it is passed on as it is, with a warning.
var (
	// A number with commas, a currency, a unit, or the brackets or trailing minus of accountants.
	dressedNumber = regexp.MustCompile(`^(\(\d[\d.,]*\)|-?\p{Sc} ?-?\d[\d.,]*|-?\d+([.,]\d+)*(,\d+(\.\d+)?|-|[ \x{a0}]?[%°\p{Sc}]\pL?|[ \x{a0}][\pL/]{1,4}))$`)
	totalLabel    = regexp.MustCompile(`(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal):?$`)
)

// doubtValue warns, once for each column, of text where predicates will probably want a number.
func (c *csvEvents) doubtValue(column int, value core.Value) {
	col := &c.columns[column]
	if c.in.Warn == nil || col.doubted {
		return
	}
	if _, isNumber := value.Float(); isNumber {
		col.hasNumber = true
	} else if col.textLine == 0 {
		col.textLine, col.text = c.start.Line, value.String()
		col.doubted = dressedNumber.MatchString(col.text)
	}
	switch {
	case col.doubted:
		c.warnOnce(column, c.row.offset(column),
			"column %s: %s and its like are text; for a number, write only a leading minus, digits and a decimal point",
			core.Quote(col.name), core.Quote(col.text))
	case col.hasNumber && col.textLine > 0:
		col.doubted = true
		c.warnOnce(column, c.row.offset(column),
			"column %s holds numbers, but %s on line %d is text; if that row holds units, names or notes, remove it",
			core.Quote(col.name), core.Quote(col.text), col.textLine)
	}
}

// doubtTime warns if the first @time looks like a count of something other than milliseconds. Later ones may
// pass through those ranges as a trace that begins at 0 goes on.
func (c *csvEvents) doubtTime(column int, text string) {
	col := &c.columns[column]
	if col.doubted {
		return
	}
	col.doubted = true
	const warning = "column %s: %s is read as milliseconds since 1970; if it %s, write the times as 2026-01-05 09:30:00"
	switch n, _ := core.UntypedValue(text).Float(); {
	case 30_000 < n && n < 70_000:
		c.warnOnce(column, c.row.offset(column), warning, core.Quote(col.name), text, "is a spreadsheet's date")
	case 1e9 < n && n < 1e10:
		c.warnOnce(column, c.row.offset(column), warning, core.Quote(col.name), text, "counts seconds")
	}
}

// doubtTotal warns of a row that seems to sum up the others.
func (c *csvEvents) doubtTotal() {
	if c.in.Warn == nil {
		return
	}
	for i := range c.row.cells {
		if label := c.row.value(i); label != "" {
			if len(label) <= len("grand totals:") && totalLabel.MatchString(label) {
				c.warnOnce(wholeTable, 0, "the row %s is read as an event; remove it if it sums up the others", core.Quote(label))
			}
			return
		}
	}
}
