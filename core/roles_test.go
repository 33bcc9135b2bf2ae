package core_test

import (
	"reflect"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

// A service that embedded a broker which is an Authorizer would have it ask itself without end.
func TestAServiceGainsNoRoleByEmbeddingItsHandles(t *testing.T) {
	for _, handle := range []any{(*core.Broker)(nil), (*core.Setup)(nil), (*core.Session)(nil)} {
		for _, role := range []reflect.Type{
			reflect.TypeFor[core.Authorizer](), reflect.TypeFor[core.Gate](), reflect.TypeFor[core.Ledger](),
			reflect.TypeFor[core.Observer](), reflect.TypeFor[core.Postbox](),
		} {
			if reflect.TypeOf(handle).Implements(role) {
				t.Errorf("%T is a %s", handle, role)
			}
		}
	}
}
