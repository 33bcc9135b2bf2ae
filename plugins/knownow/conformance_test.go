package knownow_test

import (
	"os/exec"
	"testing"

	"go.uber.org/goleak"

	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	t.Parallel()
	python, script := servetest.Program(t, "python3"), sharedtest.Path(t, "tools/kn_conformance.py")
	r := kntest.Start(t, kntest.Options{RealClock: true})
	out, err := exec.CommandContext(servetest.Context(t), python, "-B", script, r.URL).CombinedOutput()
	configtest.Says(t, string(out), "50 passed, 0 failed")
	configtest.Must(t, err)
}
