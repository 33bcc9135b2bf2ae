package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A broker keeps little and passes much on, so at Go's floor it would collect a hundred times a second.
const (
	goHeapFloor = 4 << 20 // at 100 percent; it grows with the percentage
	heapFloor   = 32 << 20
)

// raiseHeapFloor lets a small heap grow to heapFloor between collections, and leaves a large one at Go's
// usual pace. It yields to GOGC.
func raiseHeapFloor() {
	if os.Getenv("GOGC") == "" {
		pace(100)
	}
}

// pace runs again after each collection.
func pace(percent int) {
	marked := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(marked)
	if wanted := percentFor(marked[0].Value.Uint64() + marked[1].Value.Uint64()); wanted != percent {
		percent = wanted
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), pace, percent)
}

// percentFor moves in coarse steps, because each change stops the world.
func percentFor(live uint64) int {
	times := int(heapFloor / max(live, goHeapFloor))
	return 100 * max(times-1, 1)
}
