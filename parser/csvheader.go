package parser

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// mostTitleRows bounds the search for the header.
const mostTitleRows = 32

// csvSeparators are in the order in which they win a tie: the rarer in ordinary text, the sooner.
const csvSeparators = "\t;|,"

// headerSearch finds a table's header row and separator.
type headerSearch struct {
	csvScanner
	separators string
	usual      byte // the separator that the input's name or type implies
}

// candidate is a row as split by the separator that suits it best, and the row below it, split the same way.
type candidate struct {
	row, below csvRow
}

func (c *candidate) rank() int {
	const consistent = 1 << 30
	if cells := len(c.row.cells); cells > 1 && (cells == len(c.below.cells) || c.row.width() == c.below.width()) {
		return consistent + cells
	}
	return len(c.row.cells)
}

// findHeader returns the header row, and warns of the rows above it.
func findHeader(s csvScanner) (*csvRow, error) {
	h := headerSearch{s, csvSeparators, cmp.Or(declaredSeparator(s.in), ',')}
	start := h.separatorLine()
	var above []*csvRow
	var err error
	for len(above) < mostTitleRows {
		var c *candidate
		if c, err = h.candidateAt(start); c == nil {
			break
		}
		if h.isHeader(c, len(above) > 0) {
			return h.accept(&c.row, above), nil
		}
		above, start = append(above, &c.row), c.row.end
	}
	for i, row := range above { // no row divides into names, so the table has one column
		if row.isComment() {
			continue
		}
		if len(row.cells) == 1 && len(h.separators) > 1 { // unless a fault in its quoting is why it did not divide
			if _, err := h.scan(row, row.start, h.usual); err != nil {
				return nil, err
			}
		}
		return h.accept(row, above[:i]), nil
	}
	if len(above) == mostTitleRows {
		return nil, s.errorf(0, core.CodeBadStructure, "the first %d rows hold no header; remove the rows above it", mostTitleRows)
	}
	return nil, cmp.Or(err, io.EOF)
}

func (h *headerSearch) accept(header *csvRow, above []*csvRow) *csvRow {
	for _, row := range above {
		h.warn(row.start, fmt.Sprintf("skipped %s as a title above the header", core.Quote(row.text)))
	}
	if len(h.separators) > 1 && header.separator != h.usual && len(header.cells) > 1 {
		h.warn(header.start, fmt.Sprintf("took %q as the separator", string(header.separator)))
	}
	return header
}

// separatorLine obeys a first line such as "sep=;", and returns where the rest begins.
func (h *headerSearch) separatorLine() int {
	i := 0
	if h.at(0) == '"' {
		i++
	}
	if !h.hasFold(i, "sep=") {
		return 0
	}
	i += len("sep=")
	separator := h.at(i)
	for i++; h.at(i) == '"' || h.at(i) == separator && separator != 0; {
		i++
	}
	if c := h.at(i); c != '\r' && c != '\n' || strings.IndexByte("\x00\"\r\n", separator) >= 0 || separator > '~' {
		return 0
	}
	h.separators = string(separator)
	return i
}

// candidateAt returns the next row that says anything, or nil at the end.
func (h *headerSearch) candidateAt(start int) (*candidate, error) {
	var best *candidate
	var firstErr error
	for _, separator := range []byte(h.separators) {
		c := new(candidate)
		found, err := h.scanFilled(&c.row, start, separator)
		if firstErr == nil {
			firstErr = err
		}
		if !found {
			continue
		}
		if found, _ := h.scanFilled(&c.below, c.row.end, separator); !found { // a fault there is reported in its turn
			c.below = csvRow{}
		}
		switch {
		case best == nil, c.row.start > best.row.start: // a row of bare separators is empty only to the right one
			best = c
		case c.row.start < best.row.start:
		case c.rank() > best.rank(), c.rank() == best.rank() && len(c.row.cells) == 1 && separator == h.usual:
			best = c
		}
	}
	if best == nil {
		return nil, firstErr
	}
	return best, nil
}

func (h *headerSearch) isHeader(c *candidate, belowTitle bool) bool {
	row, width := &c.row, c.row.width()
	fits := (c.below.width() == width || len(c.below.cells) == width) && !c.below.isLabel()
	switch {
	case width < 2, row.isLabel(), belowTitle && row.numbers() == width:
		return false
	case belowTitle && len(c.below.cells) < 2 && !c.below.isComment(): // a value in a table of one column
		return false
	case row.isComment():
		return fits && c.below.numbers() > 0 && !c.below.isComment()
	case fits && row.numbers() == 0:
		return true
	}
	return !h.isAboveHeader(c)
}

// isAboveHeader reports whether a row of names comes soon, over a table that is too wide for c or has another
// separator.
func (h *headerSearch) isAboveHeader(c *candidate) bool {
	width := c.row.width()
	if c.row.numbers() == 0 && !c.below.isLabel() && c.below.numbers() > 0 && c.below.width() > 1 && c.below.width() <= width {
		return false
	}
	next, _ := h.candidateAt(c.row.end)
	for range mostTitleRows { // further titles
		if next == nil || next.row.width() > 1 && !next.row.isComment() && !next.row.isLabel() {
			break
		}
		next, _ = h.candidateAt(next.row.end)
	}
	if next == nil || next.row.numbers() > 0 {
		return false
	}
	if next.row.separator != c.row.separator {
		return next.row.width() > 1 && len(next.below.cells) == len(next.row.cells) && len(c.below.cells) != len(c.row.cells)
	}
	return next.row.width() > width && len(next.below.cells) > width
}

// isLabel reports whether a row is a note such as "Exported:,today".
func (r *csvRow) isLabel() bool { return strings.HasSuffix(r.value(0), ":") }

func (r *csvRow) isComment() bool {
	first := r.value(0)
	return strings.HasPrefix(first, "#") || strings.HasPrefix(first, "//") || strings.HasPrefix(first, markdownFence)
}

// numbers counts the cells that begin as numbers and dates do.
func (r *csvRow) numbers() int {
	count := 0
	for i := range r.cells {
		if text := strings.TrimPrefix(r.value(i), "-"); text != "" && span(text, classDigit) > 0 && strings.Trim(text, "0123456789.,:-/+TZ ") == "" {
			count++
		}
	}
	return count
}
