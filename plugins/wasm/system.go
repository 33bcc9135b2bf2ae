package wasm

import (
	"bytes"
	"context"
	"strconv"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// addSystemCalls gives modules the WASI that their languages' runtimes need. As wazero sets it up it has
// no files, sockets, arguments or environment, and its clocks and random numbers are the same on every
// run. Its calls burn no fuel, so each looks at the real clock.
func addSystemCalls(r wazero.Runtime) error {
	tick := experimental.FunctionListenerFunc(func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator) {
		in := instanceIn(ctx)
		defer in.keepPanic()
		in.tick()
	})
	ctx := experimental.WithFunctionListenerFactory(context.Background(),
		experimental.FunctionListenerFactoryFunc(func(api.FunctionDefinition) experimental.FunctionListener { return tick }))
	_, err := wasi_snapshot_preview1.Instantiate(ctx, r)
	return err
}

// uptime is an instance's monotonic clock, in nanoseconds. It moves between calls and by sleeping, which
// takes no real time, and barely when it is read. wazero's own moves a millisecond with each reading; Go's
// collector, which reads it most, then believes that it takes too much time, and stops collecting.
type uptime int64

func (u *uptime) read() int64 { *u++; return int64(*u) }

func (u *uptime) pass(nanos int64) { *u += uptime(max(nanos, 0)) }

// printed keeps the start of what a module writes during one call, which is where a panic says why.
type printed struct{ text []byte }

const mostPrinted = 400

func (p *printed) Write(b []byte) (int, error) {
	p.text = append(p.text, b[:min(len(b), mostPrinted-len(p.text))]...)
	return len(b), nil
}

// lastWords returns the end of a message about a failure: what was printed, up to the stack trace.
func (p *printed) lastWords() string {
	words, _, whole := bytes.Cut(bytes.TrimSpace(p.text), []byte("\n\n"))
	switch {
	case len(words) == 0:
		return ""
	case !whole && len(p.text) == mostPrinted:
		return ", after printing " + strconv.Quote(string(words)) + "…"
	}
	return ", after printing " + strconv.Quote(string(words))
}

// plainText makes a module's words safe in a message, with no quotation marks round them.
func plainText(words string) string {
	if len(words) > mostPrinted {
		words = words[:mostPrinted] + "…"
	}
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return ' '
	}, words)
}
