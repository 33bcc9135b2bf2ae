package wasm

import (
	"bytes"
	"context"
	"testing"

	"github.com/tetratelabs/wazero"
	"pgregory.net/rapid"
)

// The generated programs are full of the byte 3, so that a misread operand is taken for a loop.
var threes = bytes.Repeat([]byte{opLoop}, 16)

const sum = 2 // the local that the program returns; the later ones count loops

func expression(t *rapid.T, depth int) []byte {
	if depth == 0 {
		return rapid.SampledFrom([][]byte{
			i32(3), i32(0x18183), {0x20, sum}, {0x20, 3}, {0x3f, 0}, {opBulk, 16, 0},
			code([]byte{0x43}, threes[:4], []byte{0xbc}),             // f32.const, reinterpreted
			code([]byte{0x44}, threes[:8], []byte{0xbd, 0xa7}),       // f64.const
			{0x42, 0x83, 0x83, 0x83, 0x83, 0x83, 0x83, 3, 0xa7},      // i64.const
			code(i32(3), []byte{0x28, 2, 3}),                         // i32.load
			code(i32(3), []byte{opVector, 0, 3, 3, opVector, 27, 3}), // v128.load, extract_lane
		}).Draw(t, "operand")
	}
	a, b := expression(t, depth-1), expression(t, depth-1)
	lanes := code(a, []byte{opVector, 17, opVector, 12}, threes) // splat, v128.const
	return rapid.SampledFrom([][]byte{
		a, code(a, b, []byte{0x6a}), code(a, b, []byte{0x6c}),
		code(a, b, a, []byte{0x1c, 1, typeI32}),                                       // select
		code(a, []byte{opIf, typeI32}, b, []byte{0x05}, a, []byte{opEnd}),             // if, else
		code(a, []byte{opLoop, 3}, b, []byte{0x73, opEnd}),                            // a loop that takes a value
		code(lanes, []byte{opVector, 13}, threes, []byte{opVector, 22, 3}),            // shuffle
		code(lanes, []byte{opVector, 0xae, 1, opVector, 27, 3}),                       // i32x4.add
		code(i32(3), a, []byte{opVector, 17, opVector, 86, 2, 3, 3, opVector, 27, 3}), // load32_lane
	}).Draw(t, "operation")
}

func statements(t *rapid.T, depth int) (program []byte) {
	for range rapid.IntRange(1, 3).Draw(t, "statements") {
		switch kind, value := rapid.IntRange(0, min(2+2*depth, 4)).Draw(t, "kind"), expression(t, 2); kind {
		case 0:
			program = code(program, []byte{0x20, sum}, i32(31), []byte{0x6c}, value, []byte{0x6a, 0x21, sum})
		case 1:
			program = code(program, i32(3), value, i32(rapid.IntRange(0, 5000).Draw(t, "length")), memoryFill)
		case 2:
			program = code(program, i32(7), i32(2), value, i32(0xfff), []byte{0x71, opBulk, 10, 0, 0}) // memory.copy
		case 3:
			counter := byte(sum + depth)
			program = code(program, i32(rapid.IntRange(1, 40).Draw(t, "turns")), []byte{0x21, counter, opLoop, typeNone}, statements(t, depth-1),
				[]byte{0x20, counter}, i32(1), []byte{opSubtract, 0x22, counter, 0x0d, 0, opEnd})
		case 4: // br_table, out of the inner block or both
			program = code(program, []byte{0x02, typeNone, 0x02, typeNone}, value, i32(3), []byte{0x71, 0x0e, 3, 0, 1, 0, 1, opEnd}, statements(t, depth-1), []byte{opEnd})
		}
	}
	return program
}

func TestMeteringKeepsWhatAProgramDoes(t *testing.T) {
	ctx, refills := t.Context(), 0
	r := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	defer r.Close(ctx)
	_, err := r.NewHostModuleBuilder(hostModule).
		NewFunctionBuilder().WithFunc(func(context.Context, uint32, uint32) { refills++ }).Export("declare").
		NewFunctionBuilder().WithFunc(func(context.Context, uint32) uint32 { return 0 }).Export("length").Instantiate(ctx)
	must(t, err)
	run := func(t *rapid.T, module []byte) (uint64, []byte) {
		guest, err := r.Instantiate(ctx, module)
		must(t, err)
		defer guest.Close(ctx)
		results, err := guest.ExportedFunction("espalier_test").Call(ctx, 0, 0)
		must(t, err)
		memory, _ := guest.Memory().Read(0, page)
		return results[0], bytes.Clone(memory)
	}
	rapid.Check(t, func(t *rapid.T) {
		plain := sample{test: code(statements(t, 3), []byte{0x20, sum})}.assemble()
		metered, err := addMetering(plain)
		must(t, err)
		want, wantMemory := run(t, plain)
		if got, gotMemory := run(t, metered); got != want || !bytes.Equal(gotMemory, wantMemory) {
			t.Errorf("it returns %d, and %d without metering; or their memories differ", got, want)
		}
	})
	if refills == 0 {
		t.Error("no program ran out of fuel")
	}
}
