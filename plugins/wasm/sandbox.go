package wasm

import (
	"sync"

	"github.com/espalier-pubsub/espalier/core"
)

// Sandbox is the service that bounds the memory of all modules together. [Wasm] brings it, so it needs
// selecting only to change the bound.
var Sandbox = core.Service{
	Name:    "sandbox",
	Doc:     "Bounds the memory of all instances of WebAssembly modules together.",
	Example: `<service use="sandbox" memory="4GiB"/>`,
	Params: core.Params{
		core.Size("memory").Default("1GiB").Positive().Doc("The bound; its last quarter is kept for running instances to grow into."),
	},
	New: func(s *core.Setup) (any, error) {
		shared := &account{limit: s.Int("memory")}
		s.Gauge("wasm_memory_bytes", "Memory that is charged to instances of WebAssembly modules.", func() float64 { return float64(shared.inUse()) })
		return &sandbox{account: shared, limits: s.Broker().Limits}, nil
	},
}

// sandbox is the running service.
type sandbox struct {
	account *account
	limits  func() core.Limits
}

// account counts the bytes that instances hold. wazero's runtimes point to it, so it must not lead back
// to a module, which could then never be collected.
type account struct {
	limit int
	mu    sync.Mutex
	used  int
}

func (a *account) take(bytes, ceiling int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.used+bytes > ceiling {
		return false
	}
	a.used += bytes
	return true
}

func (a *account) giveBack(bytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.used -= bytes
}

func (a *account) inUse() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.used
}

func (a *account) exhausted() error {
	return core.Errorf(core.CodeOverBudget, `WebAssembly modules have used up the %s that they share (<service use="sandbox" memory>)`,
		core.FormatSize(a.limit))
}

// linearMemory backs the memory of one instance, and charges its capacity to an account.
type linearMemory struct {
	account        *account
	limit, charged int
	buffer         []byte
	refusal        error // why it last failed to grow
}

// share is charged to each instance from its start, so that whatever the others take, it can grow to the
// size at which a modest Go module settles.
const share = 6 << 20

func newLinearMemory(a *account, size, limit int) (*linearMemory, error) {
	if size > limit {
		return nil, overMemory(limit)
	}
	charged := max(size, min(share, limit))
	if !a.take(charged, a.limit/4*3) {
		return nil, a.exhausted()
	}
	return &linearMemory{account: a, limit: limit, charged: charged, buffer: make([]byte, size)}, nil
}

func overMemory(limit int) error {
	return core.Errorf(core.CodeOverBudget, `it needs more memory than the limit of %s (<pack use="wasm" memory>)`, core.FormatSize(limit))
}

// Reallocate implements wazero's LinearMemory. It grows by at least a quarter, to keep copying linear.
func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > uint64(m.limit) {
		m.refusal = overMemory(m.limit)
		return nil
	}
	if held := cap(m.buffer); int(size) > held {
		capacity := min(max(int(size), held+held/4), m.limit)
		if int(size) <= m.charged {
			capacity = min(capacity, m.charged)
		} else if !m.account.take(capacity-m.charged, m.account.limit) {
			m.refusal = m.account.exhausted()
			return nil
		}
		m.buffer, m.charged = append(make([]byte, 0, capacity), m.buffer...), max(m.charged, capacity)
	}
	m.buffer = m.buffer[:size]
	return m.buffer
}

// Free implements wazero's LinearMemory. It may be called twice.
func (m *linearMemory) Free() {
	m.account.giveBack(m.charged)
	m.buffer, m.charged = nil, 0
}
