// Package browser_test drives InteBroker's panels in Chromium. It stands apart since the browser outlives each
// test, which the pack's own check for leaked goroutines would not allow.
package browser_test

import (
	"log/slog"
	"testing"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/browsertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/intebroker"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
	"github.com/espalier-pubsub/espalier/services/console"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

func TestMain(m *testing.M) { browsertest.Main(m) }

// markup would load an image and set a variable, if a panel took it for HTML.
const markup = `<img src=x onerror="window.injected=1">`

func TestAnAdministratorRunsQueuesFromThePanels(t *testing.T) {
	ctx := t.Context()
	document := ct.Document(`<listen address="127.0.0.1:0"/><pack use="intebroker"/>
		<services><service use="store"/><service use="mailbox"/><service use="console"/></services>`)
	known := ct.Registry(t, httpapi.Listen, intebroker.Pack, pebblestore.Store, mailbox.Mailbox, console.Service)
	running, err := config.Start(ctx, ct.File, document, known, config.Options{Logger: slog.New(slog.DiscardHandler)})
	ct.Must(t, err)
	service := servetest.Of(t, running.Broker())
	client, err := espalier.Dial(ctx, service.URL)
	ct.Must(t, err)
	defer client.Close()
	status := func() control.Status {
		status, err := control.New(client).Status(ctx)
		ct.Must(t, err)
		return status
	}
	b := browsertest.Open(t, service.URL+"/console/#queue-topics")
	shows := func(text string) {
		t.Helper()
		b.Sees("main td", text)
		ct.Equal(t, b.Eval("[document.querySelectorAll('main img').length, window.injected]"), "0,")
	}
	confirm := func(label string, done func(control.Status) bool) {
		t.Helper()
		b.Click("main td button", label)
		b.Click("dialog[open] button", label)
		b.Is(browsertest.Each("dialog[open]", "1"), "")
		b.Is("[...document.querySelectorAll('main td button')].some(e => e.textContent == "+browsertest.Quoted(label)+")", "false") // the others move then
		ct.Equal(t, done(status()), true)
	}

	b.Fill("main form .field:nth-child(1) input", markup)
	b.Fill("main form .field:nth-child(2) input", "orders")
	b.Click("main form button", "Subscribe")
	shows(markup)
	_, err = client.Publish(ctx, &core.Event{Topic: "orders", Publisher: markup + " shop"})
	ct.Must(t, err)
	ct.Equal(t, status().Queued, 1)

	b.Click("nav a", "Publishers")
	shows(markup + " shop")

	b.Click("nav a", "Queues")
	confirm("Flush", func(s control.Status) bool { return s.Queued == 0 })
	shows(markup)
	b.Photograph("intebroker-queues")
	confirm("Unsubscribe", func(s control.Status) bool { return s.Topics == 0 })
	confirm("Delete", func(s control.Status) bool { return s.Queues == 0 })

	b.Click("nav a", "Status")
	b.Click("main button", "Pause publishers")
	b.Sees("main button", "Resume publishers")
	ct.Equal(t, status().Paused, true)
	b.Click("main button", "Resume publishers")
	b.Sees("main button", "Pause publishers")
	ct.Equal(t, status().Paused, false)

	b.Click("nav a", "Options")
	b.Sees("main form", "Pause wait")
}
