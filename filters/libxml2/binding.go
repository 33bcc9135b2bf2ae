//go:build libxml2

package libxml2

// #cgo pkg-config: libxml-2.0 libxslt libexslt
// #include <stdlib.h>
// #include "binding.h"
import "C"

import (
	"bytes"
	"cmp"
	"errors"
	"runtime"
	"strings"
	"sync"
	"time"
	"unicode"
	"unsafe"

	"github.com/espalier-pubsub/espalier/core"
)

// Available reports whether this build has the libraries.
const Available = true

var initialize = sync.OnceFunc(func() { C.binding_init() })

// Schema is a compiled XML Schema 1.0. It is safe for concurrent use, and freed when it is collected.
type Schema struct{ compiled C.xmlSchemaPtr }

// CompileSchema compiles a schema, which may include and import the others.
func CompileSchema(main File, others ...File) (*Schema, error) {
	initialize()
	files, err := bundleOf(main, others)
	if err != nil {
		return nil, err
	}
	var r C.report
	s := &Schema{C.binding_compile_schema(inputOf(files.packed), &r)}
	if s.compiled == nil {
		return nil, errors.Join(files.windowsReference, problems(&r, core.CodeSyntax, files, main.Name))
	}
	runtime.AddCleanup(s, func(compiled C.xmlSchemaPtr) { C.binding_free_schema(compiled) }, s.compiled)
	return s, nil
}

// Validate returns the document's first few problems, each a [core.Error] with its line. If it has used up
// so much of the processor's time and found none, it returns [ErrTime].
func (s *Schema) Validate(document []byte, timeout time.Duration) error {
	defer runtime.KeepAlive(s)
	document, err := inUTF8("", document)
	if err != nil {
		return err
	}
	var r C.report
	if C.binding_validate(s.compiled, inputOf(document), C.longlong(timeout), &r) != 0 {
		return nil
	}
	if r.overrun == C.OVER_TIME && r.count == 0 {
		return ErrTime
	}
	return problems(&r, core.CodeRejected, bundle{}, "")
}

// Stylesheet is a compiled XSLT 1.0 stylesheet. It is safe for concurrent use, and freed when it is collected.
type Stylesheet struct {
	compiled   C.xsltStylesheetPtr
	files      bundle
	parameters []byte
}

// CompileStylesheet compiles a stylesheet that declares the parameters. It may include and import the other
// files, and read them with document().
func CompileStylesheet(main File, others []File, parameters ...Parameter) (*Stylesheet, error) {
	initialize()
	files, err := bundleOf(main, others)
	if err != nil {
		return nil, err
	}
	var r C.report
	s := &Stylesheet{compiled: C.binding_compile_stylesheet(inputOf(files.packed), &r), files: files}
	if s.compiled == nil {
		return nil, errors.Join(files.windowsReference, problems(&r, core.CodeSyntax, files, main.Name))
	}
	runtime.AddCleanup(s, func(compiled C.xsltStylesheetPtr) { C.binding_free_stylesheet(compiled) }, s.compiled)
	defer runtime.KeepAlive(s)
	given := map[string]bool{}
	for _, p := range parameters {
		switch {
		case strings.ContainsRune(p.Name+p.Value, 0):
			return nil, core.Errorf(core.CodeBadValue, "the parameter %s holds a zero byte", core.Quote(p.Name))
		case given[p.Name]:
			return nil, core.Errorf(core.CodeBadValue, "the parameter %s is given twice", core.Quote(p.Name))
		case C.binding_declares(s.compiled, inputOf([]byte(p.Name+"\x00")).bytes) == 0:
			return nil, core.Errorf(core.CodeUnknownParameter, "%s has no xsl:param named %s", main.Name, core.Quote(p.Name))
		}
		given[p.Name], s.parameters = true, append(s.parameters, p.Name+"\x00"+p.Value+"\x00"...)
	}
	return s, nil
}

// Apply transforms a document. Its error is one of the causes of a spent [Budget], or the first few
// problems: of [core.CodeSyntax] at a line of the document, or else in a file of the stylesheet.
func (s *Stylesheet) Apply(document []byte, b Budget) (Result, error) {
	defer runtime.KeepAlive(s)
	document, err := inUTF8("", document)
	if err != nil {
		return Result{}, err
	}
	var r C.report
	var out C.output
	defer func() { C.free(unsafe.Pointer(out.bytes)) }()
	limit := C.budget{nanoseconds: C.longlong(b.Time), steps: C.longlong(b.Steps), memory: C.longlong(b.Memory), output: C.longlong(b.Output)}
	if C.binding_transform(s.compiled, inputOf(s.files.packed), inputOf(s.parameters), inputOf(document), limit, &out, &r) != 0 {
		content := bytes.Clone(unsafe.Slice((*byte)(unsafe.Pointer(out.bytes)), out.length))
		return Result{content, oneLine(C.GoString(&out.media_type[0]))}, nil
	}
	if r.overrun != C.WITHIN_BUDGET {
		return Result{}, [...]error{C.OVER_TIME: ErrTime, C.OVER_STEPS: ErrSteps, C.OVER_MEMORY: ErrMemory, C.OVER_OUTPUT: ErrOutput}[r.overrun]
	}
	return Result{}, problems(&r, core.CodeRejected, s.files, "")
}

func inputOf(text []byte) C.input {
	return C.input{bytes: (*C.char)(unsafe.Pointer(unsafe.SliceData(text))), length: C.int(len(text))}
}

// problems puts those that name none of the files in the one called elsewhere.
func problems(r *C.report, code core.Code, files bundle, elsewhere string) error {
	if r.malformed != 0 {
		code = core.CodeSyntax
	}
	var all []error
	for i := range min(r.count, C.MOST_PROBLEMS) {
		p := &r.problems[i]
		at := core.Position{File: cmp.Or(files.nameOf(C.GoString(&p.file[0])), elsewhere), Line: int(p.line)}
		all = append(all, problemAt(at, code, oneLine(C.GoString(&p.message[0]))))
	}
	if len(all) == 0 {
		return problemAt(core.Position{File: elsewhere}, code, "it was stopped, and gave no reason")
	}
	return errors.Join(all...)
}

// problemAt keeps a file's name in the text if there is no line, since such a place would be overwritten.
func problemAt(at core.Position, code core.Code, message string) error {
	if at.Line == 0 && at.File != "" {
		return core.Errorf(code, "%s: %s", at.File, message)
	}
	return at.Errorf(code, "%s", message)
}

// oneLine makes a message safe for logs and terminals, since it may quote the document.
func oneLine(message string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(message, ""), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// liveBytes counts what the libraries hold for finished calls.
func liveBytes() int64 { return int64(C.binding_live_bytes()) }
