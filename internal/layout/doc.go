// Package layout holds the tests that keep the repository in shape: which packages may import which, and
// that the manual's links lead somewhere.
package layout
