package wasm

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"

	"github.com/espalier-pubsub/espalier/core"
)

// instance is a running copy of a module, with a memory of its own. It serves one subscription or one
// filter, one call at a time.
type instance struct {
	module  *module
	limits  limits
	sandbox *sandbox

	guest     api.Module // nil once it is closed
	ctx       context.Context
	functions [len(exports)]api.Function
	stack     [3]uint64
	memory    *linearMemory
	printed   *printed
	uptime    *uptime
	nodes     uint32 // how many it has been asked to make
	declared  []byte

	// The rest belongs to the call under way.
	scope
	stopwatch
	handles  handles
	emitted  []core.Match
	answer   []byte
	charged  int
	refusal  error // given to "fail"
	panicked any   // in a host function
}

// scope is what a call may reach. What is nil makes the host functions that need it fail.
type scope struct {
	args       *core.Args
	params     core.Params
	build      *core.Build
	state      *state
	timerKey   string
	subscriber *subscriber
}

type instanceKey struct{}

func instanceIn(ctx context.Context) *instance { return ctx.Value(instanceKey{}).(*instance) }

func newInstance(m *module, l limits, s *sandbox) (*instance, error) {
	memory, err := newLinearMemory(s.account, m.startSize, l.memory)
	if err != nil {
		return nil, err
	}
	in := &instance{module: m, limits: l, sandbox: s, memory: memory, printed: new(printed), uptime: new(uptime)}
	in.ctx = context.WithValue(context.Background(), instanceKey{}, in)
	allocating := experimental.WithMemoryAllocator(in.ctx,
		experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return memory }))
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions().WithStdout(in.printed).WithStderr(in.printed).
		WithNanotime(in.uptime.read, 1).WithNanosleep(in.uptime.pass)
	in.stopwatch = stopwatch{allowed: l.startTimeout()}
	guest, err := m.runtime.InstantiateModule(allocating, m.compiled, config)
	if err != nil {
		memory.Free()
		return nil, in.explain(err)
	}
	in.guest = guest
	// A replay is never stopped, so nothing but the collector ends its instances.
	runtime.AddCleanup(in, func(guest api.Module) { _ = guest.Close(context.Background()) }, guest)
	if guest.ExportedFunction(exports[exportInitialize].name) != nil {
		if _, err := in.call(exportInitialize, scope{}, l.startTimeout()); err != nil {
			in.close()
			return nil, err
		}
	}
	return in, nil
}

func (in *instance) close() {
	if in.guest != nil {
		_ = in.guest.Close(context.Background())
		in.memory.Free()
		in.guest, in.functions = nil, [len(exports)]api.Function{}
	}
}

// newNode has the module make one of its components, and returns the number by which it is then called.
func (in *instance) newNode(d *declaration, args *core.Args) (uint32, error) {
	node := in.nodes
	in.nodes++
	_, err := in.call(exportNew, scope{args: args, params: d.Params}, in.limits.startTimeout(), node, d.number)
	return node, err
}

// call runs an export. Unless the module merely called "fail", an error leaves the instance closed, since
// its memory may be in any state. The caller resets the handles once it has read the result.
func (in *instance) call(f export, s scope, allowed time.Duration, args ...uint32) (uint32, error) {
	if in.guest == nil {
		return 0, core.Errorf(core.CodeUnavailable, "it has failed before")
	}
	if in.functions[f] == nil {
		in.functions[f] = in.guest.ExportedFunction(exports[f].name)
	}
	for i, arg := range args {
		in.stack[i] = uint64(arg)
	}
	in.scope, in.stopwatch, in.charged, in.refusal = s, stopwatch{allowed: allowed}, 0, nil
	in.printed.text, in.memory.refusal = in.printed.text[:0], nil
	in.uptime.pass(int64(time.Millisecond))
	err := in.functions[f].CallWithStack(in.ctx, in.stack[:])
	in.scope = scope{}
	if err != nil {
		in.close()
		return 0, in.explain(err)
	}
	// A long call may have grown wazero's stack or the answer, which no account covers.
	if in.ticks > 1 {
		in.functions[f], in.answer = nil, nil
	}
	return uint32(in.stack[0]), in.refusal
}

// fault is the panic with which a host function ends a call.
type fault struct{ err error }

func misuse(format string, args ...any) fault {
	return fault{core.Errorf(core.CodeRejected, format, args...)}
}

// keepPanic is deferred in host functions, because wazero turns their panics into text.
func (in *instance) keepPanic() {
	if cause := recover(); cause != nil {
		in.panicked = cause
		panic(errors.New("stopped by the host"))
	}
}

// explain says why a call ended, and goes on with a panic that was the broker's.
func (in *instance) explain(err error) error {
	if f, ok := in.panicked.(fault); ok {
		return f.err
	} else if in.panicked != nil {
		panic(in.panicked)
	}
	if in.memory.refusal != nil {
		return in.memory.refusal
	}
	if exit, ok := errors.AsType[*sys.ExitError](err); ok {
		return core.Errorf(core.CodeRejected, "it exited with status %d%s", exit.ExitCode(), in.printed.lastWords())
	}
	trap, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "wasm error: "), "\n")
	return core.Errorf(core.CodeRejected, "it stopped (%s)%s", plainText(trap), in.printed.lastWords())
}

// charge accounts for memory that the host holds for the module until the call returns.
func (in *instance) charge(bytes int) {
	if in.charged += bytes; in.charged > in.limits.memory {
		panic(fault{overMemory(in.limits.memory)})
	}
	in.work(bytes)
}
