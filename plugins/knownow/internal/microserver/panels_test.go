package microserver_test

import (
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/browsertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
	"github.com/espalier-pubsub/espalier/services/console"
)

func TestTheFourUtilities(t *testing.T) {
	r := kntest.Start(t, kntest.Options{
		Known: []core.Component{console.Service}, RealClock: true,
		Body: `<services><service use="console"/><service use="knownow" path="/router" expiry="600"/></services>`,
	})
	site := siteOf(r)
	r.URL = site + "/router"
	b := browsertest.Open(t, site+"/console/#kn-test")
	b.Click("main button", "Run")
	b.Sees("main [role=status]", " of 10 passed")
	b.Photograph("kn-test")
	ct.Equal(t, b.Eval(browsertest.Each("main td:last-child", "e.textContent")), "|||||||||")

	b.Click("nav a", "KN Ping")
	b.Fill("#ping-count", "12")
	b.Click("main button", "Run")
	b.Is(browsertest.Each("main dd", "parseFloat(e.textContent) > 0"), "true|true|true|true|true|true")
	ct.Equal(t, b.Eval(browsertest.Query("main dd")+".textContent"), "12")
	b.Photograph("kn-ping")
	for _, leftover := range []string{"knownow_routes", "knownow_events", "knownow_tunnels"} {
		r.Await(leftover, 0)
	}

	r.Notify("/shop/orders/late", "below")
	r.Notify("/shop/orders", markup, "kn_id", markup, markup, markup)
	r.OK("route", "kn_from", "/shop/orders", "kn_to", "/archive", "kn_id", "copy")
	b.Click("nav a", "KN Explorer")
	b.Click("main td a", "shop")
	b.Click("main td a", "orders")
	b.Sees("[aria-label=Events] td", markup+": "+markup)
	b.Sees("[aria-label=Routes] td", "/archive")
	b.Fill("[aria-label='Publish an event'] .field:last-child input", "two pears")
	b.Click("main button", "Publish")
	b.Sees("[aria-label=Events] td", "two pears")
	b.Photograph("kn-explorer")
	ct.Equal(t, b.Eval("[document.querySelectorAll('main img').length, window.injected]"), "0,")
	for _, table := range []string{"Routes", "Events", "Subtopics"} {
		b.Click("[aria-label="+table+"] td button", "Delete")
		b.Click("dialog[open] button", "Delete")
		b.Is(browsertest.Each("dialog[open]", "1"), "")
	}
	b.Is(browsertest.Each("main dd", "e.textContent"), "0|1|0|volatile|/shop")
	r.Retains("/shop/orders", markup)

	b.Click("nav a", "KN Config")
	const expiry = "[aria-label=Parameters] .field:nth-child(4) input"
	b.Sees(expiry, "600")
	b.Photograph("kn-config")
	b.Fill(expiry, "soon")
	b.Click("main button", "Apply")
	b.Sees("main form", `"soon"`)
	b.Fill(expiry, "45")
	b.Click("main button", "Apply")
	b.Sees("#notices", "in force")
	ct.Says(t, string(r.Broker().Reconfigurer().Configuration()), "<expiry>45</expiry>", "<path>/router</path>")
}
