// Package examples has no code. Its tests follow the tutorial and the READMEs of the examples, as a reader would.
package examples
