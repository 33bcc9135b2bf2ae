package parser

import (
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// csvScanner splits rows into cells. Unlike encoding/csv it bounds a row's size, takes a lone CR as a line
// end, allows spaces round quoted cells, and can scan the same row again with another separator.
type csvScanner struct{ *window }

// csvCell is a cell as offsets from the start of its row.
type csvCell struct {
	from, to int
	quoted   bool
}

// csvRow is a scanned row.
type csvRow struct {
	start, end int // in the window; end is after the line's end
	separator  byte
	text       string
	cells      []csvCell
}

// value returns what a cell says, or "" if the row has no such cell.
func (r *csvRow) value(column int) string {
	if column >= len(r.cells) {
		return ""
	}
	c := r.cells[column]
	if c.quoted {
		return unifyLineEnds(strings.ReplaceAll(r.text[c.from:c.to], `""`, `"`))
	}
	return strings.TrimSpace(r.text[c.from:c.to])
}

// width returns the number of cells up to the last that is not empty.
func (r *csvRow) width() int {
	n := len(r.cells)
	for n > 0 && r.value(n-1) == "" {
		n--
	}
	return n
}

func (r *csvRow) offset(column int) int { return r.start + r.cells[column].from }

// scan reads the row at start into r, and reports whether there is one.
func (s csvScanner) scan(r *csvRow, start int, separator byte) (bool, error) {
	s.reach, s.starved = start+s.in.Limits.Event+1, false
	*r = csvRow{start: start, separator: separator, cells: r.cells[:0]}
	if s.ended(start) {
		return false, s.interruption()
	}
	// Past this, one cell stands for all: it is enough to have the row refused, if any of them says something.
	i, mostCells := start, max(s.in.Limits.Attributes+int(notEnvelope), 1<<16)+1
	for more := true; more; i++ {
		cell, end, err := s.cell(i, separator)
		if err != nil {
			return false, err
		}
		cell.from, cell.to = cell.from-start, cell.to-start
		if len(r.cells) < mostCells {
			r.cells = append(r.cells, cell)
		} else if cell.to > cell.from {
			r.cells[mostCells-1] = cell
		}
		i, more = end, s.at(end) == separator
	}
	if err := s.interruption(); err != nil {
		return false, err
	}
	if i-1-start > s.in.Limits.Event {
		return false, s.locate(start, s.in.Limits.EventTooLarge())
	}
	r.text, r.end = string(s.data[start:i-1]), min(i, len(s.data))
	return true, nil
}

// scanFilled is scan for the next row that says anything. The LF of a CRLF is an empty row to it, so that a
// row which ends in CR is complete without a look at the next byte.
func (s csvScanner) scanFilled(r *csvRow, start int, separator byte) (bool, error) {
	for i := start; i-start <= s.in.Limits.Event; i = r.end {
		if found, err := s.scan(r, i, separator); !found || r.width() > 0 {
			return found, err
		}
	}
	return false, s.errorf(start, core.CodeTooLarge, "the empty rows from here on are over the limit of an event, %s",
		core.FormatSize(s.in.Limits.Event))
}

// cell scans the cell at start, up to the separator or line end after it.
func (s csvScanner) cell(start int, separator byte) (csvCell, int, error) {
	open := s.skipPadding(start, separator)
	if s.at(open) != '"' {
		end := open
		for !s.endsCell(end, separator) {
			end++
		}
		return csvCell{from: open, to: end}, end, nil
	}
	i := open + 1
	for ; s.at(i) != '"' || s.at(i+1) == '"'; i++ {
		if s.ended(i) {
			return csvCell{}, 0, s.syntaxf(open, `this quotation mark is never closed; close it, or double it inside a quoted cell`)
		}
		if s.data[i] == '"' {
			i++
		}
	}
	if end := s.skipPadding(i+1, separator); s.endsCell(end, separator) {
		return csvCell{from: open + 1, to: i, quoted: true}, end, nil
	}
	return csvCell{}, 0, s.syntaxf(open, `text follows the quotation mark that closes this cell; quote the whole cell, and double the marks inside it`)
}

func (s csvScanner) endsCell(i int, separator byte) bool {
	c := s.at(i)
	return c == separator || c == '\n' || c == '\r' || c == 0 && s.ended(i) || c == endOfFile && s.ended(i+1)
}

func (s csvScanner) skipPadding(i int, separator byte) int {
	for c := s.at(i); c != separator && (c == ' ' || c == '\t'); c = s.at(i) {
		i++
	}
	return i
}
