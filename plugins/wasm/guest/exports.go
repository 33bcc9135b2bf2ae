//go:build wasm

package guest

import (
	"runtime/debug"
	"unsafe"
)

const abiVersion = "1"

// An instance's memory never shrinks, and by default each would fill 4 MiB with garbage before collecting any.
func init() { debug.SetGCPercent(25) }

// running is one use of a component. Only the fields of its kind are set.
type running struct {
	test   Condition
	step   Node
	build  *Build
	filter Admit
}

func (c Predicate) start() (running, error) {
	test, err := c.New(Args{})
	return running{test: test}, err
}

func (c Operator) start() (running, error) {
	b := new(Build)
	step, err := c.New(b)
	return running{step: step, build: b}, err
}

func (c InputFilter) start() (running, error) {
	admit, err := c.New(Args{})
	return running{filter: admit}, err
}

func (c OutputFilter) start() (running, error) {
	release, err := c.New(Args{})
	return running{filter: func(e Event) (Event, error) { return release(Subscriber{}, e) }}, err
}

var (
	nodes       []running // the host numbers them from 0, those that fail to start too
	stepMatches []Match
)

//go:wasmexport espalier_declare
func exportDeclare() {
	var d document
	d.open("module", "abi", abiVersion)
	for _, c := range declared {
		c.describe(&d)
	}
	d.close("module")
	hostDeclare(string(d.text))
}

//go:wasmexport espalier_new
func exportNew(_, component uint32) {
	node, err := declared[component].start()
	if nodes = append(nodes, node); err != nil {
		hostFail(err.Error())
	}
}

//go:wasmexport espalier_test
func exportTest(node, event uint32) bool { return nodes[node].test(Event{event}) }

//go:wasmexport espalier_step
func exportStep(node, first, count uint32) {
	stepMatches = stepMatches[:0]
	for i := range count {
		stepMatches = append(stepMatches, Match{first + i})
	}
	nodes[node].step(stepMatches)
}

//go:wasmexport espalier_timer
func exportTimer(node uint32) {
	fire := nodes[node].build.onTimer
	if fire == nil {
		hostFail("it set a timer, but did not call OnTimer")
		return
	}
	fire(decodeFirst(ask(func(buffer unsafe.Pointer, room uint32) uint32 { return hostTimerKey(buffer, room) })).content)
}

//go:wasmexport espalier_filter
func exportFilter(node, event uint32) uint32 {
	passed, err := nodes[node].filter(Event{event})
	if err != nil {
		hostFail(err.Error())
	}
	return passed.handle
}
