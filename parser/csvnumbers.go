package parser

import (
	"regexp"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// decimalMarks is a set of the marks that stand before a fraction.
type decimalMarks uint8

const (
	decimalPoint decimalMarks = 1 << iota
	decimalComma
)

var (
	// 1.234 and 1,234 may each be a fraction or a number over a thousand.
	ambiguousNumber = regexp.MustCompile(`^-?[1-9]\d{0,2}[.,]\d{3}$`)
	commaFraction   = regexp.MustCompile(`^-?(0|[1-9]\d*|[1-9]\d{0,2}([. '’\x{a0}\x{202f}]\d{3})+),\d+([eE][-+]?\d+)?$`)
	groupedByCommas = regexp.MustCompile(`^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	groupedByPoints = regexp.MustCompile(`^-?[1-9]\d{0,2}(\.\d{3}){2}$`) // with one more it could be an IP address

	// A plain space is left out, since it groups telephone numbers too.
	groupedBySpaces = regexp.MustCompile(`^-?[1-9]\d{0,2}(['’\x{a0}\x{202f}]\d{3})+(\.\d+)?$`)

	// Exports write ="007" so that a spreadsheet keeps the zeros.
	textFormula = regexp.MustCompile(`^="[^"]+"$`)

	withoutSpaces    = strings.NewReplacer("'", "", "’", "", "\u00a0", "", "\u202f", "")
	fromDecimalComma = strings.NewReplacer(",", ".", ".", "", " ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")
)

// markOf returns the decimal mark that a number shows. If its one mark may as well separate thousands, it
// returns that mark and false.
func markOf(text string) (mark decimalMarks, certain bool) {
	if span(strings.TrimPrefix(text, "-"), classDigit) == 0 {
		return 0, true
	}
	if strings.IndexByte(text, ',') < 0 {
		point := strings.IndexByte(text, '.')
		if _, ok := core.ParseNumber(text); !ok || point < 0 {
			return 0, true
		}
		return decimalPoint, len(text)-point != len(".000") || !ambiguousNumber.MatchString(text)
	}
	switch {
	case commaFraction.MatchString(text):
		return decimalComma, !ambiguousNumber.MatchString(text)
	case groupedByCommas.MatchString(text):
		return decimalPoint, true
	}
	return 0, true
}

// plainDigits rewrites a number that is set with a typographic minus, full-width digits, or no-break spaces or
// apostrophes between its thousands. It returns any other text as it is.
func plainDigits(text string) string {
	if span(text, classXMLValue) == len(text) {
		return text
	}
	plain := strings.Map(func(r rune) rune {
		switch {
		case r == '−':
			return '-'
		case '，' <= r && r <= '９':
			return r - '０' + '0'
		}
		return r
	}, text)
	if groupedBySpaces.MatchString(plain) {
		return withoutSpaces.Replace(plain)
	}
	if _, isNumber := core.ParseNumber(plain); isNumber || commaFraction.MatchString(plain) {
		return plain
	}
	return text
}

// noteMarks learns from the numbers of a row how their columns write fractions.
func (c *csvEvents) noteMarks(r *csvRow) {
	if r.separator == ',' {
		return
	}
	for i := range min(len(r.cells), len(c.columns)) {
		text := plainDigits(r.value(i))
		mark, certain := markOf(text)
		if mark == 0 && c.marks == decimalComma && groupedByPoints.MatchString(text) {
			mark = decimalComma
		}
		if certain && c.columns[i].part == notEnvelope {
			c.columns[i].marks |= mark
			c.marks |= mark
		}
	}
}

// lookAhead learns from further rows, until the column shows its decimal mark.
func (c *csvEvents) lookAhead(column int) {
	const farthest = 64 << 10
	for next := (csvRow{end: c.row.end}); next.end < c.row.end+farthest && c.columns[column].marks == 0; {
		if found, _ := c.scan(&next, next.end, c.row.separator); !found { // a fault there is reported in its turn
			break
		}
		c.noteMarks(&next)
	}
	c.starved = false
}

// plainSpelling rewrites a spreadsheet's truth values and numbers as predicates read them.
func (c *csvEvents) plainSpelling(column int, text string) (string, error) {
	plain := plainDigits(text)
	switch {
	case text == "TRUE" || text == "True":
		plain = "true"
	case text == "FALSE" || text == "False":
		plain = "false"
	case strings.HasPrefix(text, `="`) && textFormula.MatchString(text):
		plain = text[len(`="`) : len(text)-len(`"`)]
	case c.row.separator != ',':
		var err error
		if plain, err = c.plainNumber(column, plain); err != nil {
			return "", err
		}
	case strings.Contains(plain, ",") && strings.Contains(plain, ".") && groupedByCommas.MatchString(plain):
		plain = strings.ReplaceAll(plain, ",", "") // without the point it could be a list
	}
	if plain != text && !c.columns[column].respelt {
		c.columns[column].respelt = true
		c.warnOnce(column, c.row.offset(column), "column %s: read %s as %s, and the rest likewise",
			core.Quote(c.columns[column].name), core.Quote(text), core.Quote(plain))
	}
	return plain, nil
}

func (c *csvEvents) plainNumber(column int, text string) (string, error) {
	mark, certain := markOf(text)
	if !certain {
		var err error
		if mark, err = c.settleMark(column, text, mark); err != nil {
			return "", err
		}
	}
	switch {
	case mark == decimalComma, mark == 0 && c.columns[column].marks == decimalComma && groupedByPoints.MatchString(text):
		return fromDecimalComma.Replace(text), nil
	case mark == decimalPoint:
		return strings.ReplaceAll(text, ",", ""), nil
	}
	return text, nil
}

// settleMark returns the decimal mark by which to read a number such as 1,234, whose own mark is written.
func (c *csvEvents) settleMark(column int, text string, written decimalMarks) (decimalMarks, error) {
	col := &c.columns[column]
	if written == decimalPoint && c.row.separator != ';' && c.marks&decimalComma == 0 {
		return decimalPoint, nil
	}
	if col.marks == 0 && !col.searched {
		col.searched = true
		c.lookAhead(column)
	}
	switch {
	case col.marks == decimalPoint || col.marks == decimalComma:
		return col.marks, nil
	case col.marks == 0 && c.marks == written:
		return written, nil
	}
	whole, fraction := text[:len(text)-len(".000")], text[len(text)-len("000"):]
	return 0, core.Errorf(core.CodeBadValue, "%s may be a fraction or have a thousands separator, and the column does not show which; write %s or %s.%s0",
		core.Quote(text), whole+fraction, whole, fraction)
}
