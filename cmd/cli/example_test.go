package cli_test

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/espalier-pubsub/espalier/cmd/cli"
	"github.com/espalier-pubsub/espalier/core"
)

// Every command knows the extra components. A program's main would call cli.Main(site).
func ExampleRun() {
	site := core.InputFilter{
		Name: "site",
		Doc:  "Says where each event was published.",
		New: func(*core.Setup) (core.Admit, error) {
			return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
				return e.With("site", core.StringValue("north")), nil
			}, nil
		},
	}
	events := strings.NewReader(`
		{"@id":"a","@time":"2026-01-05T09:30:00Z","price":99}
		{"@id":"b","@time":"2026-01-05T09:30:01Z","price":101}`)
	code := cli.Run(context.Background(), []string{"match", "testdata/dear.xml", "-"},
		cli.Streams{In: events, Out: os.Stdout, Err: os.Stderr}, site)
	fmt.Println("exit code", code)
	// Output:
	// {"subscription":"s1","cursor":"replay.1","events":[{"@id":"b","@time":"2026-01-05T09:30:01Z","price":101,"site":"north"}]}
	// exit code 0
}
