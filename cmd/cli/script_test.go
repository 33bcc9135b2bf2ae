package cli_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/espalier-pubsub/espalier/cmd/cli"
)

// TestMain puts a real espalier program on the PATH.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"espalier": func() { cli.Main() }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}
