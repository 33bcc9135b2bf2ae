package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// faults is an expression for the controls that have no name, and the text whose contrast is below WCAG's 4.5.
const faults = `(() => {
	const channels = colour => colour.match(/[\d.]+/g).map(Number);
	const light = colour => channels(colour).slice(0, 3).map(c => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
		.reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
	const ground = e => (colour => channels(colour)[3] === 0 ? ground(e.parentElement) : colour)(getComputedStyle(e).backgroundColor);
	const faint = e => (ratio => Math.max(ratio, 1 / ratio) < 4.5)(light(getComputedStyle(e).color) / light(ground(e)));
	const hasText = e => [...e.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim());
	const nameless = e => e.matches('a, button, input, select, textarea') && !(e.ariaLabel || e.labels?.length || e.matches('a, button') && e.textContent);
	return [...document.querySelectorAll('body *')].filter(e => e.checkVisibility() && (nameless(e) || hasText(e) && faint(e))).map(e => e.outerHTML);
})()`

func TestEveryPanelIsLegibleInBothThemesAndFitsAPhone(t *testing.T) {
	b := serve(t, withShop).open("/console")
	for _, page := range [][2]string{
		{"status", "tbody td"}, {"workbench", ".node.held"}, {"subscriptions", ".empty"}, {"components", "td a"},
		{"components?kind=operator&name=then", "pre"}, {"configuration", ".token-tag"}, {"stock", "td button"},
	} {
		b.Eval("location.hash = " + quoted(page[0]))
		if page[0] == "workbench" {
			b.Click("button", "Publish line")
		}
		name := strings.NewReplacer("?", "-", "&", "-", "=", "-").Replace(page[0])
		b.Is(fmt.Sprintf("!!%s", query("[data-panel="+strings.Split(page[0], "?")[0]+"] "+page[1])), "true")
		for scheme, ground := range map[string]string{"light": "rgb(244, 245, 240)", "dark": "rgb(16, 21, 19)"} {
			b.prefer(scheme)
			b.Is("getComputedStyle(document.body).backgroundColor", ground)
			ct.Equal(t, b.Eval(faults), "")
			b.Photograph(name + "-" + scheme)
		}
		b.Do(chromedp.EmulateViewport(390, 800))
		b.Is("document.documentElement.scrollWidth <= innerWidth", "true")
		b.Photograph(name + "-phone")
		b.Do(chromedp.EmulateViewport(1440, 900))
	}
}

func (b tab) prefer(scheme string) {
	b.T.Helper()
	_, err := chromedp.Call(b.Ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	ct.Must(b.T, err)
}

func TestTheMenuAndTheThemeWorkByKeyboard(t *testing.T) {
	b := serve(t, "").open("/console")
	b.prefer("light")
	b.Sees("nav", "Workbench")
	b.Press(kb.Tab + kb.Tab + kb.Tab + kb.Enter)
	b.Is("document.activeElement.tagName + ' ' + document.title", "H1 Workbench · Espalier")
	b.Fill(subscriptionField, "<then>\n  <filter/>")
	b.Press(kb.Enter + "x" + kb.Tab)
	b.Is(query(subscriptionField)+".value + (document.activeElement.matches('textarea'))", "<then>\n  <filter/>\n  xfalse")
	b.Focus("#theme")
	b.Press(kb.End)
	b.Do(chromedp.Reload())
	b.Is("getComputedStyle(document.body).backgroundColor", "rgb(16, 21, 19)")
}
