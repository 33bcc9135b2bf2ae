package wasm

import "fmt"

// The opcodes and types that metering looks for or writes.
const (
	opLoop      = 0x03
	opIf        = 0x04
	opEnd       = 0x0b
	opCall      = 0x10
	opGlobalGet = 0x23
	opGlobalSet = 0x24
	opConst     = 0x41
	opLessThan  = 0x48
	opSubtract  = 0x6b
	opShiftDown = 0x76
	opBulk      = 0xfc
	opVector    = 0xfd

	typeNone = 0x40
	typeI32  = 0x7f
)

// instruction skips one instruction of WebAssembly 2.0. It returns the opcode and, for a global's
// instructions and those with a prefix, the number that follows it.
func (c *cursor) instruction() (op byte, operand uint64) {
	switch op = c.byte(); {
	case op <= 0x01, op == 0x05, op == opEnd, op == 0x0f, op == 0x1a, op == 0x1b, op >= 0x45 && op <= 0xc4, op == 0xd1:
	case op <= opIf, op == 0xd0: // blocks and ref.null name a type
		c.valueType()
	case op == 0x0c, op == 0x0d, op == opCall, op >= 0x20 && op <= 0x26, op >= 0x3f && op <= 0x42, op == 0xd2:
		operand = c.number()
	case op == 0x0e: // br_table
		c.skipNumbers(c.count() + 1)
	case op == 0x1c: // select
		for range c.count() {
			c.valueType()
		}
	case op == 0x11, op >= 0x28 && op <= 0x3e: // call_indirect, loads and stores
		c.skipNumbers(2)
	case op == 0x43:
		c.take(4)
	case op == 0x44:
		c.take(8)
	case op == opBulk:
		operand = c.number()
		c.bulkOperands(operand)
	case op == opVector:
		operand = c.number()
		c.vectorOperands(operand)
	default:
		c.fail(fmt.Errorf("it uses the instruction 0x%02x, which is not in WebAssembly 2.0", op))
	}
	return op, operand
}

// valueType skips a type or a type's index. The typed references of later versions take more bytes.
func (c *cursor) valueType() {
	if len(c.rest) > 0 && (c.rest[0] == 0x63 || c.rest[0] == 0x64) {
		c.fail(fmt.Errorf("it uses the type 0x%02x, which is not in WebAssembly 2.0", c.rest[0]))
	}
	c.number()
}

func (c *cursor) skipNumbers(n uint64) {
	for range n {
		c.number()
	}
}

func (c *cursor) bulkOperands(op uint64) {
	switch op {
	case 8, 10, 12, 14: // init and copy, of memory and tables
		c.skipNumbers(2)
	case 9, 11, 13, 15, 16, 17:
		c.number()
	}
}

// takesLength reports whether a bulk instruction works for as long as the top of the stack says.
func takesLength(op uint64) bool {
	return op == 8 || op == 10 || op == 11 || op == 12 || op == 14 || op == 17
}

func (c *cursor) vectorOperands(op uint64) {
	switch {
	case op <= 11, op == 92, op == 93: // loads and stores
		c.skipNumbers(2)
	case op <= 13: // const and shuffle
		c.take(16)
	case op >= 21 && op <= 34: // of one lane
		c.take(1)
	case op >= 84 && op <= 91: // loads and stores of one lane
		c.skipNumbers(2)
		c.take(1)
	}
}
