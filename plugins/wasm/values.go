package wasm

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// A value crosses to and from a module as a header and then its text or bytes. The header is the type,
// the type of the number that it reads as, two zero bytes, the length in 4 bytes and the number in 8,
// all little-endian. Several values simply follow each other.
const headerSize = 16

func appendValue(dst []byte, v core.Value) []byte {
	content, _ := v.Text()
	if b, ok := v.Bytes(); ok {
		content = string(b)
	}
	reads, number := numberOf(v)
	dst = binary.LittleEndian.AppendUint32(append(dst, byte(v.Type()), byte(reads), 0, 0), uint32(len(content)))
	return append(binary.LittleEndian.AppendUint64(dst, number), content...)
}

func numberOf(v core.Value) (core.Type, uint64) {
	if n, ok := v.Int(); ok {
		return core.TypeInt, uint64(n)
	}
	if f, ok := v.Float(); ok {
		return core.TypeFloat, math.Float64bits(f)
	}
	switch yes, ok := v.Bool(); {
	case yes:
		return core.TypeBool, 1
	case ok:
		return core.TypeBool, 0
	}
	return core.TypeAbsent, 0
}

// readValues copies what it keeps, so data may be the module's memory.
func readValues(data []byte) (values []core.Value) {
	for len(data) > 0 {
		var v core.Value
		v, data = readValue(data)
		values = append(values, v)
	}
	return values
}

func readValue(data []byte) (v core.Value, rest []byte) {
	if len(data) < headerSize || uint64(binary.LittleEndian.Uint32(data[4:])) > uint64(len(data)-headerSize) {
		panic(misuse("it gave a value that is cut short"))
	}
	end := headerSize + int(binary.LittleEndian.Uint32(data[4:]))
	number, content, rest := binary.LittleEndian.Uint64(data[8:]), data[headerSize:end], data[end:]
	switch core.Type(data[0]) {
	case core.TypeString:
		return core.StringValue(readText(content)), rest
	case core.TypeUntyped:
		return core.UntypedValue(readText(content)), rest
	case core.TypeBytes:
		return core.BytesValue(content), rest
	case core.TypeInt:
		return core.IntValue(int64(number)), rest
	case core.TypeFloat:
		return core.FloatValue(math.Float64frombits(number)), rest
	case core.TypeBool:
		return core.BoolValue(number != 0), rest
	}
	panic(misuse("it gave a value of the unknown type %d", data[0]))
}

func readText(content []byte) string {
	if !utf8.Valid(content) {
		panic(misuse("it gave text that is not UTF-8"))
	}
	return string(content)
}
