//go:build !libxml2

package libxml2

import "time"

// Schema is a compiled XML Schema, which this build cannot make.
type Schema struct{}

// CompileSchema returns [ErrUnavailable].
func CompileSchema(File, ...File) (*Schema, error) { return nil, ErrUnavailable }

// Validate returns [ErrUnavailable].
func (*Schema) Validate([]byte, time.Duration) error { return ErrUnavailable }

// Stylesheet is a compiled XSLT stylesheet, which this build cannot make.
type Stylesheet struct{}

// CompileStylesheet returns [ErrUnavailable].
func CompileStylesheet(File, []File, ...Parameter) (*Stylesheet, error) { return nil, ErrUnavailable }

// Apply returns [ErrUnavailable].
func (*Stylesheet) Apply([]byte, Budget) (Result, error) { return Result{}, ErrUnavailable }

// Available reports whether this build has the libraries.
const Available = false
