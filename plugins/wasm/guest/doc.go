// Package guest is for writing predicates, operators and filters in Go, to be installed in a running
// service as a WebAssembly module. Its names follow those of package core.
//
// A module is a main package that calls [Declare] from init, because its main function never runs:
//
//	func init() {
//		guest.Declare(guest.Predicate{
//			Tag:    "even",
//			Params: guest.Params{guest.String("name").Required()},
//			New: func(a guest.Args) (guest.Condition, error) {
//				name := a.String("name")
//				return func(e guest.Event) bool {
//					n, ok := e.Get(name).Int()
//					return ok && n%2 == 0
//				}, nil
//			},
//		})
//	}
//
//	func main() {}
//
// The package builds only for WebAssembly, so Go's tools need to be told:
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o even.wasm .
//	GOOS=wasip1 GOARCH=wasm go doc -all github.com/espalier-pubsub/espalier/plugins/wasm/guest
//
// Each subscription and each filter has an instance of the module to itself, which is called one call at
// a time. It has no files, network, environment or real clock. A panic ends the subscription, or fails the
// filter for that event, with the panic's words.
package guest
