package wasm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Compiled WebAssembly cannot be interrupted, not even by Go's collector. wazero's own remedy leaves the
// module at every turn of every loop, starts a goroutine for each call, and misses recursion. So a module
// is rewritten before it is compiled: a new global holds fuel, which each function, loop and bulk
// instruction burns, and when it runs out the module refills it and calls the host, which looks at the
// clock. That call borrows the import "declare", which every module has, because one more import would
// renumber all functions.
const (
	fullTank         = 10_000
	codeBytesPerFuel = 256
	bulkShift        = 10 // a bulk instruction burns one for each KiB
	// outOfFuel, as the length given to "declare", marks the borrowed call.
	outOfFuel = 1<<32 - 1

	// wazero bounds none of these, and they take memory outside the module's own.
	mostTables       = 4
	mostTableEntries = 100_000
	mostLocals       = 50_000
)

// metering rewrites one module.
type metering struct {
	declare      uint64 // the index of the import
	fuel, length uint64 // the indexes of the new globals
}

// addMetering returns the module with fuel checks in its code and a bound on each table.
func addMetering(code []byte) ([]byte, error) {
	sections, err := splitSections(code)
	if err != nil {
		return nil, err
	}
	find := func(id byte) int { return slices.IndexFunc(sections, func(s section) bool { return s.id == id }) }
	if find(sectionImport) < 0 || find(sectionExport) < 0 {
		return nil, errNoDeclare
	}
	if find(sectionGlobal) < 0 {
		sections = slices.Insert(sections, find(sectionExport), section{sectionGlobal, []byte{0}})
	}
	var m metering
	for i, s := range sections { // wazero refuses sections that are out of order
		c := &cursor{rest: s.content}
		switch s.id {
		case sectionImport:
			m.findDeclare(c)
		case sectionTable:
			sections[i].content = boundTables(c)
		case sectionGlobal:
			sections[i].content = m.addGlobals(c)
		case sectionCode:
			sections[i].content = m.functions(c)
		}
		if c.err != nil {
			return nil, c.err
		}
	}
	return joinSections(sections), nil
}

var errNoDeclare = errors.New(`it does not import "declare" from "espalier", so it has no components`)

func (m *metering) findDeclare(c *cursor) {
	found := false
	for i := range c.count() {
		from, name := string(c.sized()), string(c.sized())
		if kind := c.byte(); kind != 0 {
			c.fail(errors.New("it imports something other than a function"))
		}
		c.number()
		if from == hostModule && name == "declare" {
			m.declare, found = i, true
		}
	}
	if !found {
		c.fail(errNoDeclare)
	}
}

func boundTables(c *cursor) []byte {
	tables := c.count()
	out := binary.AppendUvarint(nil, tables)
	for range tables {
		kind, bounded := c.byte(), c.byte()
		least, most := c.number(), uint64(mostTableEntries)
		if bounded != 0 {
			most = min(most, c.number())
		}
		if tables > mostTables || least > mostTableEntries {
			c.fail(fmt.Errorf("it has more than %d tables, or one of more than %d entries", mostTables, mostTableEntries))
		}
		out = binary.AppendUvarint(binary.AppendUvarint(append(out, kind, 1), least), most)
	}
	return out
}

func (m *metering) addGlobals(c *cursor) []byte {
	own := c.count()
	m.fuel, m.length = own, own+1
	mutableZero := []byte{typeI32, 1, opConst, 0, opEnd}
	return slices.Concat(binary.AppendUvarint(nil, own+2), c.rest, mutableZero, mutableZero)
}

func (m *metering) functions(c *cursor) []byte {
	functions := c.count()
	out := binary.AppendUvarint(make([]byte, 0, len(c.rest)*5/4), functions)
	var metered []byte
	for range functions {
		body := cursor{rest: c.sized()}
		if metered = m.function(metered[:0], &body); body.err != nil {
			c.fail(body.err)
			break
		}
		out = appendSized(out, metered)
	}
	return out
}

func (m *metering) function(out []byte, c *cursor) []byte {
	body, locals := c.rest, uint64(0)
	for range c.count() {
		locals += min(c.number(), mostLocals+1)
		c.valueType()
	}
	if locals > mostLocals {
		c.fail(fmt.Errorf("one of its functions has more than %d local variables", mostLocals))
	}
	// Between two checks no instruction of the function runs twice, so its size bounds the work.
	check := m.burn(nil, appendSigned([]byte{opConst}, 1+len(body)/codeBytesPerFuel))
	out = append(append(out, body[:len(body)-len(c.rest)]...), check...)
	for len(c.rest) > 0 {
		from := c.rest
		op, operand := c.instruction()
		if op == opGlobalSet && operand >= m.fuel {
			c.fail(errors.New("it sets a global that it does not have"))
		}
		if op == opBulk && takesLength(operand) {
			out = m.burnLength(out)
		}
		if out = append(out, from[:len(from)-len(c.rest)]...); op == opLoop {
			out = append(out, check...)
		}
	}
	return out
}

func indexed(dst []byte, op byte, index uint64) []byte {
	return binary.AppendUvarint(append(dst, op), index)
}

// burn appends: fuel -= amount; if fuel < 0 { fuel = fullTank; declare(0, outOfFuel) }.
func (m *metering) burn(out, amount []byte) []byte {
	out = append(append(indexed(out, opGlobalGet, m.fuel), amount...), opSubtract)
	out = indexed(indexed(out, opGlobalSet, m.fuel), opGlobalGet, m.fuel)
	out = appendSigned(append(out, opConst, 0, opLessThan, opIf, typeNone, opConst), fullTank)
	out = append(indexed(out, opGlobalSet, m.fuel), opConst, 0, opConst, 0x7f)
	return append(indexed(out, opCall, m.declare), opEnd)
}

// burnLength appends code that burns for the length on top of the stack, and leaves it there.
func (m *metering) burnLength(out []byte) []byte {
	amount := append(indexed(nil, opGlobalGet, m.length), opConst, bulkShift, opShiftDown)
	return indexed(m.burn(indexed(out, opGlobalSet, m.length), amount), opGlobalGet, m.length)
}
