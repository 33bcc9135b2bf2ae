package content

import (
	"testing"

	"github.com/espalier-pubsub/espalier/core/coretest"
)

func TestConformance(t *testing.T) { coretest.TestDispatcher(t, Dispatcher) }
