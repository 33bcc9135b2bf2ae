package parser

import "unsafe"

// view returns b as a string without a copy. It must not outlive b's content.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bodyBytes returns a part of an event's own text as its body. A long one shares that text's memory, which
// no other value refers to; a short one may lie in read-only memory, and is copied.
func bodyBytes(text string) []byte {
	const longestCopied = 256
	switch {
	case text == "":
		return nil
	case len(text) <= longestCopied:
		return []byte(text)
	}
	return unsafe.Slice(unsafe.StringData(text), len(text))
}

// firstRepeat returns the index of the first of count names that equals an earlier one, or -1.
func firstRepeat(count int, name func(int) string) int {
	const mostCompared = 16
	if count <= mostCompared {
		var earlier [mostCompared]string
		for i := range count {
			earlier[i] = name(i)
			for _, other := range earlier[:i] {
				if other == earlier[i] {
					return i
				}
			}
		}
		return -1
	}
	seen := make(map[string]struct{}, count)
	for i := range count {
		if seen[name(i)] = struct{}{}; len(seen) == i {
			return i
		}
	}
	return -1
}
