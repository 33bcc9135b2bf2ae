package cli_test

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/espalier-pubsub/espalier/cmd/cli"
)

// TestMain puts a real espalier program on the PATH.
func TestMain(m *testing.M) {
	testscript.Main(withoutOwnService{m}, map[string]func(){"espalier": func() { cli.Main() }})
}

// withoutOwnService keeps the tests from the service that a developer's environment names.
type withoutOwnService struct{ *testing.M }

func (m withoutOwnService) Run() int {
	for _, name := range []string{"URL", "USER", "PASSWORD", "TOKEN", "CA", "CERT", "KEY"} {
		_ = os.Unsetenv("ESPALIER_" + name)
	}
	return m.M.Run()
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
