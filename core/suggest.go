package core

import (
	"slices"
	"strconv"
	"strings"
)

// longestCompared is how many bytes of a name count towards its likeness to another.
const longestCompared = 64

// Suggest returns the end of a message about an unknown name: the nearest known name or, if none is
// near, the known ones. It returns "" when nothing is known.
func Suggest(name string, known []string) string {
	const mostListed = 24
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if len(known) == 0 {
		return ""
	}
	name = folded(name)
	nearest, least := "", 0
	for _, candidate := range known {
		if d := editDistance(name, folded(candidate)); nearest == "" || d < least {
			nearest, least = candidate, d
		}
	}
	if least <= max(len(name), len(nearest))/2 {
		return "; did you mean " + Quote(nearest) + "?"
	}
	if len(known) > mostListed {
		return "; the nearest of " + strconv.Itoa(len(known)) + " known here is " + Quote(nearest)
	}
	return "; known here: " + strings.Join(known, ", ")
}

func folded(name string) string {
	name = strings.ToLower(name[:min(len(name), longestCompared)])
	return name[:min(len(name), longestCompared)] // a small letter may be longer than its capital
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b string) int {
	var rows [3][longestCompared + 1]uint8
	older, last, row := &rows[0], &rows[1], &rows[2]
	for i := range len(a) + 1 {
		older, last, row = last, row, older
		for j := range len(b) + 1 {
			if i == 0 || j == 0 {
				row[j] = uint8(i + j)
				continue
			}
			replace := last[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(last[j]+1, row[j-1]+1, replace)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return int(row[len(b)])
}
