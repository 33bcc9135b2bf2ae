//go:build wasm

package guest

import "unsafe"

// The host's functions, as docs/wasm-abi.md describes them. A string crosses as a pointer and a length.

//go:wasmimport espalier declare
func hostDeclare(document string)

//go:wasmimport espalier fail
func hostFail(reason string)

//go:wasmimport espalier param
func hostParam(name string, buffer unsafe.Pointer, room uint32) uint32

//go:wasmimport espalier compare
func hostCompare(v, w string) int32

//go:wasmimport espalier subscriber
func hostSubscriber(buffer unsafe.Pointer, room uint32) uint32

//go:wasmimport espalier length
func hostLength(match uint32) uint32

//go:wasmimport espalier event
func hostEvent(match, index uint32) uint32

//go:wasmimport espalier arrival
func hostArrival(event uint32) int64

//go:wasmimport espalier get
func hostGet(event uint32, name string, buffer unsafe.Pointer, room uint32) uint32

//go:wasmimport espalier names
func hostNames(event uint32, buffer unsafe.Pointer, room uint32) uint32

//go:wasmimport espalier with
func hostWith(event uint32, name, values string) uint32

//go:wasmimport espalier child
func hostChild(match uint32) int32

//go:wasmimport espalier now
func hostNow() int64

//go:wasmimport espalier derive
func hostDerive() uint32

//go:wasmimport espalier join
func hostJoin(match, other uint32) uint32

//go:wasmimport espalier emit
func hostEmit(match uint32)

//go:wasmimport espalier load
func hostLoad(key string, buffer unsafe.Pointer, room uint32) uint32

//go:wasmimport espalier store
func hostStore(key, values string)

//go:wasmimport espalier hold
func hostHold(key string, match uint32)

//go:wasmimport espalier held
func hostHeld(key string, buffer unsafe.Pointer, room uint32) uint32

//go:wasmimport espalier release
func hostRelease(key string, count uint32)

//go:wasmimport espalier set_timer
func hostSetTimer(key string, nanos int64)

//go:wasmimport espalier timer_key
func hostTimerKey(buffer unsafe.Pointer, room uint32) uint32

// question is a host function that writes values to a buffer if they fit, and returns their size.
type question func(buffer unsafe.Pointer, room uint32) uint32

var answerBuffer = make([]byte, 1024)

// ask returns the encoded answer, which the next question overwrites.
func ask(q question) []byte {
	for {
		size := int(q(unsafe.Pointer(&answerBuffer[0]), uint32(len(answerBuffer))))
		if size <= len(answerBuffer) {
			return answerBuffer[:size]
		}
		answerBuffer = make([]byte, size+size/4)
	}
}
