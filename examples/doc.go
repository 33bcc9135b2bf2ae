// Package examples has no code. Its tests follow the manual and the READMEs of the examples, as a reader would.
package examples
