// Package libxml2 validates and transforms XML with the system's libxml2 and libxslt. It needs cgo and the
// build tag libxml2; without them compiling a schema or a stylesheet fails with [ErrUnavailable].
//
// The libraries see only the [File] values that they are given, never the disk or the network. To that end the
// package replaces their entity loader, error handlers and allocator for the whole process.
package libxml2

import (
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// ErrUnavailable says how to get a build that has the libraries.
var ErrUnavailable = core.Errorf(core.CodeUnavailable, "this build has no libxml2: install the headers of libxml2 and libxslt "+
	"(on Debian, libxml2-dev, libxslt1-dev, pkg-config and gcc) and build with -tags libxml2")

// File is a schema, a stylesheet or something that one refers to. A reference finds it by the last segment of
// its name, whatever folder or host stands before that.
type File struct {
	Name string
	Text []byte
}

// Budget bounds one transformation. Every field must be above zero.
type Budget struct {
	Time   time.Duration // of the processor
	Steps  int           // instructions, and operations of XPath
	Memory int           // bytes held at any moment
	Output int           // bytes of the result
}

// The causes that a transformation's error wraps when it is over its [Budget].
var (
	ErrTime   = core.Errorf(core.CodeOverBudget, "it takes too long")
	ErrSteps  = core.Errorf(core.CodeOverBudget, "it takes too many steps")
	ErrMemory = core.Errorf(core.CodeOverBudget, "it needs too much memory")
	ErrOutput = core.Errorf(core.CodeTooLarge, "its result is too large")
)

// Parameter gives a string to an xsl:param at the top of a stylesheet.
type Parameter struct{ Name, Value string }

// Result is what a transformation wrote, in UTF-8 and without an XML declaration.
type Result struct {
	Content   []byte
	MediaType string // as xsl:output gives or implies it
}
