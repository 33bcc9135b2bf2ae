package reference

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"
)

// usualColumns is the width of text that goes to no terminal.
const usualColumns = 100

// List returns a line or two for each entry, under the headings of their kinds.
func List(entries []Entry, columns int) string {
	width := 0
	for _, e := range entries {
		width = max(width, len(e.Name)+1)
	}
	var text strings.Builder
	for i, e := range entries {
		if i == 0 || entries[i-1].Kind != e.Kind {
			fmt.Fprintf(&text, "\n%s\n", headings[headingIndex(e.Kind)].title)
		}
		name := e.Name
		if !e.Standard {
			name += "*"
		}
		text.WriteString(wrap(fmt.Sprintf("  %-*s  ", width, name), e.Doc, columns))
	}
	return strings.TrimSpace(text.String()) + "\n\n* is not in the standard pack. 'espalier plugins NAME' describes a component."
}

// Text returns all that is known of each entry.
func Text(entries []Entry, columns int) string {
	var text strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&text, "\n%s (%s)\n%s", e.Name, e.Kind, wrap("  ", e.Doc, columns))
		if remarks := e.remarks(); remarks != "" {
			text.WriteString(wrap("  ", remarks, columns))
		}
		if len(e.Params) > 0 {
			text.WriteString("\nParameters\n")
		}
		for _, p := range e.Params {
			fmt.Fprintf(&text, "  %s: %s\n", p.Name, p.shape())
			if p.Doc != "" {
				text.WriteString(wrap("      ", p.Doc, columns))
			}
		}
		if e.Example != "" {
			fmt.Fprintf(&text, "\nExample\n  %s\n", strings.ReplaceAll(laidOut(e.Example), "\n", "\n  "))
		}
	}
	return strings.TrimSpace(text.String())
}

// wrap fills lines with the words of a paragraph, which begins after lead and stays in that column.
func wrap(lead, paragraph string, columns int) string {
	columns = min(cmp.Or(columns, usualColumns), usualColumns)
	var lines []string
	line, indent := lead, strings.Repeat(" ", len(lead))
	for word := range strings.FieldsSeq(paragraph) {
		if len(line) > len(lead) && utf8.RuneCountInString(line+word) >= columns {
			lines, line = append(lines, strings.TrimRight(line, " ")), indent
		}
		line += word + " "
	}
	return strings.Join(append(lines, strings.TrimRight(line, " ")), "\n") + "\n"
}
