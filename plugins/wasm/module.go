package wasm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/espalier-pubsub/espalier/core"
)

// cacheVariable names the environment variable that gives a directory for compiled code. It is not a
// parameter, because what is found there runs outside the sandbox.
const cacheVariable = "ESPALIER_WASM_CACHE"

// module is compiled code and what it declares. Plans, checks, replays and the subscriptions of earlier
// plans all share it, so it is closed when the collector finds that none of them is left.
type module struct {
	hash         [sha256.Size]byte
	runtime      wazero.Runtime
	compiled     wazero.CompiledModule
	startSize    int // of an instance's memory
	readySize    int // of that memory once the module has initialized itself
	hasTimer     bool
	declarations []declaration
}

// modules finds a module by its content. The lock is held while one is compiled, so that it is compiled once.
var modules = struct {
	sync.Mutex
	byHash map[[sha256.Size]byte]weak.Pointer[module]
}{byHash: map[[sha256.Size]byte]weak.Pointer[module]{}}

// linger keeps a module from a configuration's check to its start, when nothing else refers to it.
var linger = 10 * time.Second

// compileTimeout can be generous: only other changes of configuration wait for the compiler, and events do not.
var compileTimeout = 2 * time.Minute

func loadModule(code []byte, l limits) (*module, error) {
	hash := sha256.Sum256(code)
	modules.Lock()
	defer modules.Unlock()
	m := modules.byHash[hash].Value()
	if m == nil {
		var err error
		if m, err = compile(code, l); err != nil {
			return nil, err
		}
		m.hash, modules.byHash[hash] = hash, weak.Make(m)
		runtime.AddCleanup(m, func(hash [sha256.Size]byte) { go forget(hash) }, hash)
	}
	if m.readySize > l.memory { // it was first loaded under other limits
		return nil, overMemory(l.memory)
	}
	time.AfterFunc(linger, func() { runtime.KeepAlive(m) })
	return m, nil
}

func forget(hash [sha256.Size]byte) {
	modules.Lock()
	defer modules.Unlock()
	if modules.byHash[hash].Value() == nil {
		delete(modules.byHash, hash)
	}
}

func compile(code []byte, l limits) (*module, error) {
	metered, err := addMetering(code)
	if err != nil {
		return nil, err
	}
	r, closeRuntime, err := newRuntime()
	if err != nil {
		return nil, err
	}
	m := &module{runtime: r}
	if err := m.prepare(metered, l); err != nil {
		closeRuntime()
		return nil, err
	}
	runtime.AddCleanup(m, func(closeRuntime func()) { closeRuntime() }, closeRuntime)
	return m, nil
}

func newRuntime() (r wazero.Runtime, closeRuntime func(), err error) {
	ctx, cache := context.Background(), wazero.NewCompilationCache()
	if dir := os.Getenv(cacheVariable); dir != "" {
		if cache, err = wazero.NewCompilationCacheWithDir(dir); err != nil {
			return nil, nil, fmt.Errorf("$%s: %w", cacheVariable, err)
		}
	}
	r = wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2).WithCompilationCache(cache))
	return r, func() { _, _ = r.Close(ctx), cache.Close(ctx) }, nil
}

func (m *module) prepare(metered []byte, l limits) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), compileTimeout)
	defer cancel()
	// The compiler looks at the context between functions, and only if it has several workers.
	ctx = experimental.WithCompilationWorkers(ctx, max(runtime.GOMAXPROCS(0), 2))
	if m.compiled, err = m.runtime.CompileModule(ctx, metered); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("compiling it takes more than %s", compileTimeout)
	} else if err != nil {
		return fmt.Errorf("it is not valid WebAssembly: %s", core.Quote(err.Error()))
	}
	if err := m.checkExports(exportDeclare, exportNew); err != nil {
		return err
	}
	memory := m.compiled.ExportedMemories()["memory"]
	if memory == nil {
		return errors.New(`it does not export "memory"`)
	}
	m.startSize = int(memory.Min()) << 16
	m.hasTimer = m.compiled.ExportedFunctions()[exports[exportTimer].name] != nil
	if err := errors.Join(addHostFunctions(m.runtime), addSystemCalls(m.runtime)); err != nil {
		return err
	}
	in, err := newInstance(m, l, &sandbox{account: &account{limit: math.MaxInt}, limits: core.DefaultLimits})
	if err != nil {
		return err
	}
	defer in.close()
	if _, err := in.call(exportDeclare, scope{}, l.startTimeout()); err != nil {
		return err
	}
	m.readySize = len(in.memory.buffer)
	if m.declarations, err = readDeclarations(in.declared); err != nil {
		return err
	}
	for _, d := range m.declarations {
		if err := m.checkExports(exportOfKind[d.Kind]); err != nil {
			return err
		}
	}
	return nil
}

// export is a function that a module gives the host. All take and return i32.
type export int

const (
	exportInitialize export = iota
	exportDeclare
	exportNew
	exportTest
	exportStep
	exportTimer
	exportFilter
)

var exports = [...]struct {
	name            string
	params, results int
}{
	exportInitialize: {"_initialize", 0, 0},
	exportDeclare:    {"espalier_declare", 0, 0},
	exportNew:        {"espalier_new", 2, 0},
	exportTest:       {"espalier_test", 2, 1},
	exportStep:       {"espalier_step", 3, 0},
	exportTimer:      {"espalier_timer", 1, 0},
	exportFilter:     {"espalier_filter", 2, 1},
}

var exportOfKind = map[core.Kind]export{
	core.KindPredicate: exportTest, core.KindOperator: exportStep,
	core.KindInputFilter: exportFilter, core.KindOutputFilter: exportFilter,
}

func i32s(n int) []api.ValueType { return slices.Repeat([]api.ValueType{api.ValueTypeI32}, n) }

// checkExports checks that the needed functions are there, and that all known ones have their signatures.
func (m *module) checkExports(needed ...export) error {
	given := m.compiled.ExportedFunctions()
	if given["_start"] != nil && given["_initialize"] == nil {
		return errors.New("it is a program, not a library (build Go with -buildmode=c-shared)")
	}
	for i, want := range exports {
		switch f := given[want.name]; {
		case f == nil && slices.Contains(needed, export(i)):
			return fmt.Errorf("it does not export %q", want.name)
		case f != nil && (!slices.Equal(f.ParamTypes(), i32s(want.params)) || !slices.Equal(f.ResultTypes(), i32s(want.results))):
			return fmt.Errorf("its %q must take %d and return %d values of type i32", want.name, want.params, want.results)
		}
	}
	return nil
}
