// Package promises holds the tests that run the espalier program on a real disk, kill it, put nginx in front of
// it, and hold it to what the manual promises.
package promises
