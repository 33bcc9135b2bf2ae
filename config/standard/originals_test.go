package standard_test

import (
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

func TestTheOriginalsSienaAndElvinAreThoseThatTheyName(t *testing.T) {
	for name, want := range map[string]string{
		"simpleLocalSiena":    "content", // inside the process, though it gives an address
		"simpleSiena":         "siena tcp:localhost:1234",
		"simpleSienaAndElvin": "siena tcp:localhost:1234 elvin elvin://localhost",
	} {
		plan, err := config.Parse(name, original(t, name), builtIn(t))
		ct.Must(t, err)
		var got []string
		for _, use := range plan.Uses {
			if d := use.Component.Declaration(); d.Kind == core.KindDispatcher {
				got = append(got, d.Name)
				for _, attr := range use.Args.Attrs {
					got = append(got, attr.Value)
				}
			}
		}
		ct.Equal(t, strings.Join(got, " "), want)
	}
}
