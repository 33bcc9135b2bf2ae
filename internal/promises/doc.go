// Package promises holds the tests that run the espalier program on a real disk, kill it, and hold it to what
// the manual promises of durable subscriptions.
package promises
