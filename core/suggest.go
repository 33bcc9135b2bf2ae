package core

import (
	"slices"
	"strconv"
	"strings"
)

// Suggest returns the end of a message about an unknown name: the nearest known name or, if none is
// near, the known ones. It returns "" when nothing is known.
func Suggest(name string, known []string) string {
	const longestName, mostListed = 64, 24
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if len(known) == 0 {
		return ""
	}
	name = strings.ToLower(name[:min(len(name), longestName)])
	nearest, least := "", 0
	for _, candidate := range known {
		if d := editDistance(name, strings.ToLower(candidate)); nearest == "" || d < least {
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

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			replace := d[i-1][j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			d[i][j] = min(d[i-1][j]+1, d[i][j-1]+1, replace)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}
