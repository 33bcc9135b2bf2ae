package lines_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/plugins/codec/lines"
)

func FuzzEveryLineIsAnEventThatABrokerTakes(f *testing.F) {
	for _, log := range []string{"a\r\n\n \n b", "\xff\xfea\x00\n\x00\x00\xd8", "\xe9\x1b[1mup\x1b[0m\n", strings.Repeat("x", 100)} {
		f.Add(log)
	}
	in := core.Input{Name: "a.log", ContentType: lines.MediaType, Limits: core.Limits{Event: 64}}
	f.Fuzz(func(t *testing.T, log string) {
		ct.Equal(t, read(iotest.OneByteReader(strings.NewReader(log)), in, lines.Plain), read(strings.NewReader(log), in, lines.Plain))
		for events, last := lines.Plain.Read(strings.NewReader(log), in), 0; ; last = events.Position().Line {
			e, err := events.Next()
			if errors.Is(err, io.EOF) {
				return
			}
			if ct.Explained(t, err, in.Name); err != nil {
				return
			}
			ct.Must(t, core.DefaultLimits().CheckEvent(e))
			ct.Equal(t, events.Position().Line > last && !strings.Contains(e.Get("line").String(), "\n"), true)
		}
	})
}
