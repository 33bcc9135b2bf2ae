package microserver_test

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/internal/browsertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func TestTwoPeopleChatAndTheirTextStaysText(t *testing.T) {
	site := serveChat(t)
	say := func(b browsertest.Tab, name, text string) {
		b.Fill("[name=displayname]", name)
		b.Fill("[name=kn_payload]", text)
		b.Press("\r")
	}
	lines := browsertest.Each("#messages :is(b, span)", "e.textContent")

	first := browsertest.Open(t, site+"/?/chat/garden")
	first.Sees("#state", "In /chat/garden")
	say(first, "Gardener", "Are the pears ripe? 🍐")
	first.Is(lines, "Gardener|Are the pears ripe? 🍐")

	second := browsertest.Open(t, site+"/?/chat/garden")
	say(second, markup, markup)
	for _, b := range []browsertest.Tab{first, second} {
		b.Is(lines, "Gardener|Are the pears ripe? 🍐|"+markup+"|"+markup)
		ct.Equal(t, b.Eval("[document.images.length, window.injected, document.forms[0].kn_payload.value]"), "0,,")
	}
	second.Photograph("chat")

	elsewhere := browsertest.Open(t, site+"/?/no%20such%25room")
	elsewhere.Sees(".notice", "Cannot listen")
}

// serveChat runs the example's configuration with what the command would add: a listener, and a folder for the store.
func serveChat(t *testing.T) (url string) {
	const file = "../../../../examples/chat/config.xml"
	text, err := os.ReadFile(file)
	ct.Must(t, err)
	known, err := standard.Registry()
	ct.Must(t, err)
	added := `<listen address="127.0.0.1:0"/><services><service use="store" dir="` + t.TempDir() + `"/>`
	running, err := config.Start(t.Context(), file, []byte(strings.Replace(string(text), "<services>", added, 1)), known, config.Options{Logger: slog.New(slog.DiscardHandler)})
	ct.Must(t, err)
	return servetest.Of(t, running.Broker()).URL
}
