package standard_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/parser"
)

func original(t *testing.T, name string) []byte {
	return sharedtest.Read(t, "original/configurations/"+name+"Configuration.xml")
}

// runnable are the original's configurations that need no other server, each with a subscription and what it selects.
var runnable = map[string]struct{ subscription, selects string }{
	"minimalFastSwitch": {`<require>name</require>`, "a b"},
	"simpleFastSwitch":  {`<require>name</require>`, "a b"},
	"nativeCBCore":      {`<filter><EQ name="name" value="B"/></filter>`, "b"},
	"edem": {`<pattern operation="sequence"><filter><EQ name="name" value="B"/></filter><filter><ABSENT name="name"/></filter></pattern>`,
		"b c"},
}

func TestTheOriginalsConfigurationsRun(t *testing.T) {
	for name, c := range runnable {
		t.Run(name, func(t *testing.T) {
			running, err := config.Start(t.Context(), name, original(t, name), builtIn(t), config.Options{Logger: slog.New(slog.DiscardHandler)})
			ct.Must(t, err)
			defer running.Broker().Close(context.Background())
			session := running.Broker().Session(core.Client{})
			source, err := parser.Subscription("", []byte(c.subscription), core.Limits{})
			ct.Must(t, err)
			s, err := session.Subscribe(t.Context(), source)
			ct.Must(t, err)
			ct.Must(t, running.Reconfigure(t.Context(), running.Configuration()))
			_, err = session.Publish(t.Context(), ct.Events(t, `{"@id":"a","name":"A"} {"@id":"b","name":"B"} {"@id":"c"}`)...)
			ct.Must(t, err)
			ct.Equal(t, ct.IDs(t, s), c.selects)

			source, _ = parser.Subscription("", []byte(`<topic>/a</topic>`), core.Limits{})
			ct.Refused(t, running.Broker().CheckSubscription(source), core.CodeUnknownTag, "the configuration does not select")
		})
	}
}

func TestAllTheOriginalsButOnePassTheCheck(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(sharedtest.Path(t, "original/configurations"), "*Configuration.xml"))
	ct.Must(t, err)
	ct.Equal(t, len(files), 12)
	for _, file := range files {
		if name := strings.TrimSuffix(filepath.Base(file), "Configuration.xml"); name != "simple" {
			_, err := config.Parse(name, original(t, name), builtIn(t))
			ct.Must(t, err)
		}
	}
}

func TestTheOriginalFromBeforeTheReleaseIsToldItsUnknownClasses(t *testing.T) {
	_, err := config.Parse("simple", original(t, "simple"), builtIn(t))
	problems := core.Problems(err)
	ct.Equal(t, len(problems), 11)
	ct.Says(t, problems[0].Message, "yancees.core.siena.SienaAdapter", "SienaLocalAdapter", "SienaRemoteAdapter")
	for _, p := range problems {
		ct.Refused(t, p, core.CodeUnknownComponent, `unknown class "yancees.`)
		ct.Equal(t, p.Line > 1, true)
	}
}
