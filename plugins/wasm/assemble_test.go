package wasm

import (
	"encoding/binary"
	"maps"
	"slices"
)

// sample is a small module with one function of interest, which is exported both as a predicate's test
// and as a filter. Such modules load at once, and can do what no Go compiler would.
type sample struct {
	declares string // at address 0; by default the predicate <tiny> and the input filter "tiny-in"
	test     []byte // has two i32 parameters and six i32 locals, and returns an i32
	start    []byte // runs when the module is instantiated
	table    []byte // the limits of a table of functions
	exports  map[string]byte
}

// The functions of a sample.
const (
	callDeclare = iota
	callLength
	callEspalierDeclare
	callNew
	callTest
	callStart
)

const tinyDeclarations = `<module abi="1"><predicate name="tiny" standalone="true"/><inputFilter name="tiny-in"/></module>`

func i32(n int) []byte { return appendSigned([]byte{opConst}, n) }

func code(parts ...[]byte) []byte { return slices.Concat(parts...) }

// forever repeats the body, and has the type of the test.
func forever(body ...[]byte) []byte {
	return code([]byte{opLoop, typeNone}, code(body...), []byte{0x0c, 0, opEnd}, i32(1))
}

func vector(items ...[]byte) []byte {
	return append(binary.AppendUvarint(nil, uint64(len(items))), slices.Concat(items...)...)
}

func name(text string) []byte { return appendSized(nil, []byte(text)) }

func (s sample) assemble() []byte {
	if s.declares == "" {
		s.declares = tinyDeclarations
	}
	if s.test == nil {
		s.test = i32(1)
	}
	if s.table == nil {
		s.table = []byte{0, 0}
	}
	if s.exports == nil {
		s.exports = map[string]byte{"espalier_declare": callEspalierDeclare, "espalier_new": callNew, "espalier_test": callTest, "espalier_filter": callTest}
	}
	exported := [][]byte{code(name("memory"), []byte{2, 0})}
	for _, export := range slices.Sorted(maps.Keys(s.exports)) {
		exported = append(exported, code(name(export), []byte{0, s.exports[export]}))
	}
	signature := func(params, results int) []byte {
		return code([]byte{0x60}, appendSized(nil, slices.Repeat([]byte{typeI32}, params)), appendSized(nil, slices.Repeat([]byte{typeI32}, results)))
	}
	body := func(instructions ...[]byte) []byte {
		return appendSized(nil, code([]byte{1, 6, typeI32}, code(instructions...), []byte{opEnd}))
	}
	return joinSections([]section{
		{1, vector(signature(0, 0), signature(2, 0), signature(2, 1), signature(1, 1))},
		{sectionImport, vector(code(name(hostModule), name("declare"), []byte{0, 1}), code(name(hostModule), name("length"), []byte{0, 3}))},
		{3, []byte{4, 0, 1, 2, 0}},
		{sectionTable, code([]byte{1, 0x70}, s.table)},
		{5, []byte{1, 0, 1}}, // one page of memory, with no maximum
		{sectionExport, vector(exported...)},
		{sectionStart, []byte{callStart}},
		{sectionCode, vector(body(i32(0), i32(len(s.declares)), []byte{opCall, callDeclare}), body(), body(s.test), body(s.start))},
		{11, vector(code([]byte{0}, i32(0), []byte{opEnd}, name(s.declares)))},
	})
}
