package peers

import (
	"testing"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/store"
)

func TestAnAbsentPeerCannotFillAClustersStore(t *testing.T) {
	const usualMemory = 256 << 20
	ct.Equal(t, usualMaxBytes(store.Status{Place: "the JetStream stream ESPALIER_default"}) < usualMemory, true)
	ct.Equal(t, usualMaxBytes(store.Status{Place: "/data", Dir: "/data"}) > usualMemory, true)
}
