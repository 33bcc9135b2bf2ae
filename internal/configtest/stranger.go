package configtest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
)

// Stranger runs a whole configuration for a fuzzer, and returns a way to open sessions that may not administer, so
// that no input can make the broker open a file or a socket.
func Stranger(f *testing.F, document string, known core.Registry) func() *core.Session {
	running, err := config.Start(f.Context(), File, []byte(document), known,
		config.Options{Clock: coretest.NewClock(time.Date(2026, 1, 5, 9, 30, 0, 0, time.UTC)), Logger: slog.New(slog.DiscardHandler)})
	Must(f, err)
	f.Cleanup(func() { Must(f, running.Broker().Close(context.Background())) })
	return func() *core.Session { return running.Broker().Session(core.Client{Restricted: true}) }
}
