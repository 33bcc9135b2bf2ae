// Package layout holds the tests that keep the repository in shape: which packages may import which, that what is
// exported stays, and that the manual's links lead somewhere.
package layout
