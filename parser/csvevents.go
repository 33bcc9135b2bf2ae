package parser

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// csvEvents reads one event from each row under a header.
type csvEvents struct {
	csvScanner
	columns  []csvColumn
	header   *csvRow
	row      csvRow
	marks    decimalMarks // seen anywhere in the table
	sawUTF8  bool         // a row had characters beyond ASCII, in UTF-8
	warnedOf map[guess]bool
}

type csvColumn struct {
	name  string
	part  envelopePart
	marks decimalMarks

	searched bool // its decimal mark has been sought in the rows ahead
	respelt  bool // one of its values has been rewritten

	hasNumber bool
	textLine  int    // where its first value that is no number stands
	text      string // that value
	doubted   bool   // it has been warned of
}

// guess is something that the reader warns of once, in a column or in the whole table.
type guess struct {
	format string
	column int
}

const wholeTable = -1

func (c *csvEvents) warnOnce(column, offset int, format string, args ...any) {
	if g := (guess{format, column}); c.in.Warn != nil && !c.warnedOf[g] {
		c.warnedOf[g] = true
		c.warn(offset, fmt.Sprintf(format, args...))
	}
}

func (c *csvEvents) Next() (*core.Event, error) {
	if c.header == nil {
		if err := c.readHeader(); err != nil {
			return nil, err
		}
	}
	for {
		if c.reach = c.in.Limits.Event; c.has(0, byteOrderMark) {
			c.consume(len(byteOrderMark))
		}
		found, err := c.scan(&c.row, 0, c.header.separator)
		if err != nil {
			return nil, err
		}
		if !found {
			return nil, c.end()
		}
		if converted, err := c.checkCharset(&c.row); err != nil {
			return nil, err
		} else if converted {
			continue
		}
		if c.isData() {
			c.start, c.taken = c.position(0), len(c.row.text)
			e, err := c.event()
			c.consume(c.row.end)
			return e, err
		}
		c.consume(c.row.end)
	}
}

// checkCharset refuses a row that is not text, or reports that the input is now read as Windows-1252, in
// which spreadsheets save tables without saying so.
func (c *csvEvents) checkCharset(r *csvRow) (converted bool, err error) {
	if i := strings.IndexByte(r.text, 0); i >= 0 {
		return false, c.syntaxf(r.start+i, "a zero byte shows that this is not a table in text; %s", mixedEncodings)
	}
	if utf8.ValidString(r.text) {
		c.sawUTF8 = c.sawUTF8 || utf8.RuneCountInString(r.text) < len(r.text)
		return false, nil
	}
	i := r.start
	for _, size := c.runeAt(i); size > 0; _, size = c.runeAt(i) {
		c.sawUTF8, i = c.sawUTF8 || size > 1, i+size
	}
	if c.sawUTF8 || c.charset != nil {
		return false, c.notUTF8(i)
	}
	c.warn(i, "the text is not UTF-8, so it is read as Windows-1252; save it as UTF-8 if that is wrong")
	c.position(0) // what lies beyond is about to change
	c.convertFrom(windows1252)
	return true, nil
}

func (c *csvEvents) readHeader() (err error) {
	c.warnedOf = map[guess]bool{}
	header, err := findHeader(c.csvScanner)
	if err != nil {
		return err
	}
	c.consume(header.start)
	header.start, header.end = 0, header.end-header.start
	converted, err := c.checkCharset(header)
	if converted {
		_, err = c.scan(header, 0, header.separator)
	}
	if err != nil {
		return err
	}
	switch width, numbers := header.width(), header.numbers(); {
	case width > c.in.Limits.Attributes+int(notEnvelope):
		return c.locate(0, c.in.Limits.TooManyAttributes())
	case numbers == width:
		return c.errorf(0, core.CodeBadStructure, "the first row, %s, holds values; put a header row that names the columns above it",
			core.Quote(header.text))
	case numbers > 0:
		c.warn(0, fmt.Sprintf("took %s as the header, though it holds numbers; if it is data, put a header above it", core.Quote(header.text)))
	}
	seen := map[string]bool{}
	for i := range header.width() {
		name := strings.TrimSpace(header.value(i))
		if i == 0 {
			name = strings.TrimPrefix(name, "# ")
		}
		if name == "" {
			name = "column" + strconv.Itoa(i+1)
			c.warn(header.offset(i), fmt.Sprintf("column %d has no name, so it is called %s", i+1, name))
		}
		if seen[name] {
			c.warn(header.offset(i), fmt.Sprintf("several columns are called %s; they give one attribute with several values", core.Quote(name)))
		}
		seen[name] = true
		c.columns = append(c.columns, csvColumn{name: name, part: partOfKey(name, named)})
	}
	c.header = header
	c.consume(header.end)
	return nil
}

// isData tells a row of values from an empty one, a comment and the header of a further table.
func (c *csvEvents) isData() bool {
	switch r, width := &c.row, c.row.width(); {
	case width == 0, r.text == string(rune(endOfFile)):
		return false
	case len(c.columns) > 1 && r.text == c.header.text:
		c.warnOnce(wholeTable, 0, "skipped a row that repeats the header")
		return false
	case len(c.columns) > 1 && len(r.cells) == 1 && r.isComment():
		c.warnOnce(wholeTable, 0, "skipped %s and any rows like it as comments", core.Quote(r.text))
		return false
	}
	return true
}

func (c *csvEvents) event() (*core.Event, error) {
	r := &c.row
	if err := c.checkWidth(); err != nil {
		return nil, err
	}
	c.noteMarks(r)
	env := envelope{event: &core.Event{Fields: make([]core.Field, 0, r.width())}}
	for i := range r.width() {
		column, text := &c.columns[i], r.value(i)
		if text == "" {
			continue
		}
		var err error
		if column.part != notEnvelope {
			if err = env.set(column.part, text); column.part == partTime {
				c.doubtTime(i, text)
			}
		} else if text, err = c.plainSpelling(i, text); err == nil {
			value := core.UntypedValue(text)
			c.doubtValue(i, value)
			env.event.Fields = append(env.event.Fields, core.Field{Name: column.name, Value: value})
		}
		if err != nil {
			return nil, c.position(r.offset(i)).Errorf(core.CodeOf(err), "column %s: %w", core.Quote(column.name), err)
		}
	}
	if len(env.event.Fields) > c.in.Limits.Attributes {
		return nil, c.locate(0, c.in.Limits.TooManyAttributes())
	}
	c.doubtTotal()
	env.event.Fields = slices.Clip(env.event.Fields)
	return env.event, nil
}

func (c *csvEvents) checkWidth() error {
	r, names := &c.row, len(c.columns)
	switch {
	case r.width() > names:
		return c.errorf(r.offset(names), core.CodeBadStructure,
			"this row has %d cells, but the header %s names %d; quote cells that hold %q, or name every column",
			r.width(), core.Quote(c.header.text), names, string(r.separator))
	case len(r.cells) < names:
		c.warnOnce(wholeTable, 0, "this row has %d of the header's %d cells; in such rows the last columns are absent", len(r.cells), names)
	}
	return nil
}
