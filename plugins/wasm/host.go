package wasm

import (
	"bytes"
	"context"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/espalier-pubsub/espalier/core"
)

// hostModule is where a module imports the host's functions from.
const hostModule = "espalier"

// hostFunction is one import. Its signature spells the parameters and, after a colon, the result: i for
// i32 and l for i64.
type hostFunction struct {
	name, signature string
	run             func(in *instance, a arguments) uint64
}

// arguments are those of one host call.
type arguments struct {
	memory api.Memory
	stack  []uint64
}

func (a arguments) number(i int) uint32 { return uint32(a.stack[i]) }

// bytes returns the module's own memory at the pointer and length that begin at argument i.
func (a arguments) bytes(i int) []byte {
	b, ok := a.memory.Read(a.number(i), a.number(i+1))
	if !ok {
		panic(misuse("it gave a pointer and length outside its memory"))
	}
	return b
}

func addHostFunctions(r wazero.Runtime) error {
	builder := r.NewHostModuleBuilder(hostModule)
	for _, f := range slices.Concat(basicFunctions, eventFunctions, operatorFunctions) {
		params, results, _ := bytes.Cut([]byte(f.signature), []byte(":"))
		builder.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(f.call), valueTypes(params), valueTypes(results)).Export(f.name)
	}
	_, err := builder.Instantiate(context.Background())
	return err
}

func valueTypes(letters []byte) []api.ValueType {
	types := i32s(len(letters))
	for i, letter := range letters {
		if letter == 'l' {
			types[i] = api.ValueTypeI64
		}
	}
	return types
}

func (f hostFunction) call(ctx context.Context, guest api.Module, stack []uint64) {
	in := instanceIn(ctx)
	defer in.keepPanic()
	in.work(bytesPerHostCall)
	if result := f.run(in, arguments{guest.Memory(), stack}); len(stack) > 0 {
		stack[0] = result
	}
}

// text reads the pointer and length at argument i.
func (in *instance) text(a arguments, i int) string {
	in.work(int(a.number(i + 1)))
	return readText(a.bytes(i))
}

// values reads the pointer and length at argument i, for the host to keep.
func (in *instance) values(a arguments, i int) []core.Value {
	data := a.bytes(i)
	in.charge(2 * len(data)) // a value takes more room here than its header
	return readValues(data)
}

// add puts a value in the answer of the host call under way.
func (in *instance) add(v core.Value) { in.answer = appendValue(in.answer, v) }

// reply copies the answer to the buffer at argument i if it fits, and returns its size.
func (in *instance) reply(a arguments, i int) uint64 {
	answer, buffer := in.answer, a.bytes(i)
	in.answer = answer[:0]
	if len(answer) <= len(buffer) {
		copy(buffer, answer)
	}
	in.work(len(answer))
	return uint64(len(answer))
}

// unordered is what "compare" returns for values that have no order.
const unordered = 2

var basicFunctions = []hostFunction{
	{"declare", "ii", func(in *instance, a arguments) uint64 {
		switch size := a.number(1); {
		case size == outOfFuel:
			in.tick()
		case size > mostDeclared:
			panic(misuse("its declarations are larger than %s", core.FormatSize(mostDeclared)))
		case in.module.declarations == nil:
			in.declared = bytes.Clone(a.bytes(0))
		}
		return 0
	}},
	{"fail", "ii", func(in *instance, a arguments) uint64 {
		words := a.bytes(0)
		in.refusal = core.Errorf(core.CodeRejected, "%s", plainText(string(words[:min(len(words), mostPrinted+1)])))
		return 0
	}},
	{"param", "iiii:i", func(in *instance, a arguments) uint64 {
		name := in.text(a, 0)
		if in.args == nil {
			panic(misuse("it read the parameter %s after its component was made", core.Quote(name)))
		}
		if !declares(in.params, name) {
			panic(misuse("it read the parameter %s, which it does not declare", core.Quote(name)))
		}
		for _, v := range in.args.Values(name) {
			in.add(v)
		}
		return in.reply(a, 2)
	}},
	{"compare", "iiii:i", func(in *instance, a arguments) uint64 {
		in.work(len(a.bytes(0)) + len(a.bytes(2)))
		v, _ := readValue(a.bytes(0))
		w, _ := readValue(a.bytes(2))
		if order, ok := v.Compare(w); ok {
			return api.EncodeI32(int32(order))
		}
		return unordered
	}},
	{"subscriber", "ii:i", func(in *instance, a arguments) uint64 {
		if in.subscriber == nil {
			panic(misuse("only an output filter has a subscriber"))
		}
		in.subscriber.asked = true
		who := in.subscriber.Principal()
		for _, text := range append([]string{in.subscriber.ID(), who.Name}, who.Groups...) {
			in.add(core.StringValue(text))
		}
		return in.reply(a, 0)
	}},
}
