package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/services/console/panel"
)

const pageSize = 50

// tableChoice is how the user wants to see a table.
type tableChoice struct {
	Find string `json:"find"`
	Sort int    `json:"sort"` // a column, from 1; negative for descending, and 0 for the panel's own order
	Page int    `json:"page"` // from 0
}

func (d *drawing) table(t panel.Table) object {
	for i, row := range t.Rows {
		if len(row) != len(t.Columns) {
			d.blame(fmt.Errorf("row %d of the table %q has %d cells for %d columns", i+1, t.Title, len(row), len(t.Columns)))
			return nil
		}
	}
	choice := d.tables[t.Title]
	found := sorted(matching(t.Rows, choice.Find), choice.Sort)
	number := max(0, min(choice.Page, (len(found)-1)/pageSize))
	rows := [][]object{}
	for _, row := range found[number*pageSize : min(len(found), (number+1)*pageSize)] {
		cells := make([]object, len(row))
		for i, c := range row {
			cells[i] = d.cell(c)
		}
		rows = append(rows, cells)
	}
	return object{
		"kind": "table", "title": t.Title, "columns": append([]string{}, t.Columns...), "rows": rows, "empty": t.Empty, "note": t.Note,
		"total": len(t.Rows), "found": len(found), "page": number, "pageSize": pageSize,
	}
}

// matching returns the rows that have each of the words in some cell, in any letter case.
func matching(rows [][]panel.Cell, find string) (found [][]panel.Cell) {
	words := strings.Fields(strings.ToLower(find))
	if len(words) == 0 {
		return rows
	}
	for _, row := range rows {
		missing := slices.Clone(words)
		for i := 0; i < len(row) && len(missing) > 0; i++ {
			text := strings.ToLower(read(resolve(row[i])).text)
			missing = slices.DeleteFunc(missing, func(word string) bool { return strings.Contains(text, word) })
		}
		if len(missing) == 0 {
			found = append(found, row)
		}
	}
	return found
}

// sorted leaves the panel's own slice as it is.
func sorted(rows [][]panel.Cell, by int) [][]panel.Cell {
	column, direction := by-1, 1
	if by < 0 {
		column, direction = -by-1, -1
	}
	if column < 0 || len(rows) == 0 || column >= len(rows[0]) {
		return rows
	}
	keys, order := make([]reading, len(rows)), make([]int, len(rows))
	for i, row := range rows {
		keys[i], order[i] = read(resolve(row[column])), i
	}
	slices.SortFunc(order, func(i, j int) int {
		if unequal := keys[i].compare(keys[j]); unequal != 0 {
			return direction * unequal
		}
		return i - j
	})
	result := make([][]panel.Cell, len(rows))
	for place, i := range order {
		result[place] = rows[i]
	}
	return result
}
