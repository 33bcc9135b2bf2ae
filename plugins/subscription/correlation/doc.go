// Package correlation holds the operators that relate events over time: or, then, sequence, not, and,
// repeat and pattern.
//
// The operators then and and keep runs: matches that are begun but not complete. A run is one entry of a
// [core.Table], filed under its by key and under what it waits for, so a match meets only the runs that could
// take it. Each such list is in the order of the runs' last matches, so a scan stops at the first run that is
// too recent.
package correlation
