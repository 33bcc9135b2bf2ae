package console_test

import (
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

const configurationField = `textarea[aria-label=Configuration]`

func TestTheStatusPanelFollowsTheService(t *testing.T) {
	s := serve(t, withShop)
	b := s.open("/console")
	b.is(each("nav h2, nav a", "e.textContent"), "Status|Workbench|Subscriptions|Components|Configuration|Shop|Stock|Window")
	b.is(each(".card h2", "e.textContent"), "Traffic, each second|Memory|Shop|Event log")
	s.subscribe("all", servetest.All)
	s.Publish(t, servetest.Numbered(1, 0), servetest.Numbered(2, 0), servetest.Numbered(3, 0))
	s.Logger().Warn(markup, "who", markup)
	b.sees(".figures", "Subscriptions1Events3Refused0Notifications3")
	b.is(query(".legend tr:nth-child(2) td:last-child")+".textContent > 0", "true")
	b.is(query(".series-0 .line")+"?.getBBox().height > 0", "true")
	b.sees("tbody tr", "warning"+markup)
	b.sees("tbody tr", "subscribedsubscription=all")
	b.tookNoMarkup()
	b.photograph("status")

	ct.Must(t, s.Close(t.Context()))
	b.sees("#trouble", "The service does not answer.")
}

func TestAPacksTableIsSortedSearchedPagedAndActedOnByKeyboard(t *testing.T) {
	s := serve(t, withShop)
	b := s.open("/console#stock")
	b.sees("footer", "1–50 of 122 rows")
	b.photograph("pack")
	b.focus("th:nth-child(2) button")
	b.press(kb.Enter)
	b.sees("th[aria-sort=ascending]", "Count")
	b.press(kb.Enter)
	b.is(each(".scrolls tbody tr:nth-child(-n+3) .number", "e.textContent"), "9,007,199,254,740,993|9,007,199,254,740,992|119")
	b.click("button", "Next")
	b.sees("footer", "51–100 of 122 rows")
	b.press("/IMG")
	b.sees("footer", "1 row, found among 122")

	b.focus("td button")
	b.press(kb.Enter)
	b.sees("dialog", "Throw it away?Item"+markup)
	b.tookNoMarkup()
	b.photograph("dialog")
	b.press(kb.Escape)
	b.is(query("dialog")+" ?? document.activeElement.textContent", "Discard")
	ct.Equal(t, s.shop().has(markup), true)
	b.press(kb.Enter)
	b.sees("dialog", "Throw it away?")
	b.press(kb.Tab + kb.Enter)
	b.sees("#notices", "Discarded "+markup)
	b.sees(".empty", "No row has all of those words.")
	ct.Equal(t, s.shop().has(markup), false)
	b.tookNoMarkup()
}

func TestAPacksFormKeepsWhatIsTypedAndShowsProblemsBesideTheirFields(t *testing.T) {
	s := serve(t, withShop)
	b := s.open("/console#stock")
	b.is(each(".field label", "e.firstChild.textContent + '=' + (e.control.checked || e.control.value)"), "Name=corner|Most items=200|Open=true|Till=card|Pin=|Suppliers=")
	b.fill("[name=mostItems]", "many")
	s.send("POST /console/api/panels/stock/configure", `{"name":"elsewhere"}`)
	b.sees("[name=name]", "ELSEWHERE")
	b.is("document.activeElement.value", "many")
	b.press(kb.Enter)
	b.sees(".field:has([name=mostItems][aria-invalid=true]) .fault", `"many"`)

	b.fill("[name=mostItems]", "9007199254740993")
	b.fill("[name=suppliers]", "north farm\n\nsouth farm")
	b.click("[name=open]", "")
	b.fill("[name=name]", "taken")
	b.press(kb.Enter)
	b.is(each(".fault:not(:empty)", "e.parentElement.querySelector('[name]').name + ': ' + e.textContent"), "name: another shop has that name")
	b.fill("[name=name]", "orchard")
	b.press(kb.Enter)
	b.sees("#notices", `9007199254740993 false card ["north farm" "south farm"]`)
	b.sees("[name=name]", "ORCHARD")
}

func TestAPacksScriptRunsAndItsPanelsGoWithIt(t *testing.T) {
	s := serve(t, withShop)
	b := s.open("/console#stock")
	b.click("td a", markup)
	b.sees("#display", markup)
	b.is("getComputedStyle("+query("#display")+").color", "rgb(1, 2, 3)")
	ct.Must(t, s.running.Reconfigure(t.Context(), ct.Document(`<listen address="127.0.0.1:0"/><pack use="essentials"/>`)))
	b.sees("#trouble", "no such panel")
	b.is("[window.left, document.querySelectorAll('nav a').length]", "true,5")
}

func TestTheConfigurationIsEditedSavedAndReset(t *testing.T) {
	s := serve(t, withShop)
	b := s.open("/console#configuration")
	b.sees(configurationField, `password="[secret `)
	shown := b.eval(query(configurationField) + ".value")
	b.fill(configurationField, strings.Replace(shown, `tills="1"`, `tills="two"`, 1))
	b.is(each(".editor mark", "e.textContent"), "tills")
	b.photograph("configuration")
	b.fill(configurationField, strings.Replace(shown, "127.0.0.1:0", "127.0.0.1:1", 1))
	b.click("button", "Apply")
	b.sees(".problems", "without a restart")
	b.sees(".faulty", "<listen")
	ct.Equal(t, s.Generation(), 1)

	b.fill(configurationField, strings.Replace(shown, `tills="1"`, `tills="2"`, 1))
	b.click("nav a", "Status")
	b.sees("h1", "Status")
	b.click("nav a", "Configuration")
	b.sees(".badge", "edited, not applied")
	b.focus(configurationField)
	b.press(kb.Enter, kb.ModifierCtrl)
	b.sees(".figures", "Version in force2")
	b.sees(".tall .badge", "in force")
	b.click("button", "Save for start-up")
	b.sees(".figures", "the one in force")
	restarted := serveSaving(t, s.saved, withShop)
	ct.Says(t, string(restarted.running.Configuration()), `tills="2"`)
	ct.Equal(t, s.shop().password+restarted.shop().password, "hushhush")

	b.click("button", "Reset")
	b.click("dialog button", "Reset")
	b.sees(configurationField, `tills="1"`)
	_, err := os.Stat(s.saved)
	ct.Equal(t, os.IsNotExist(err), true)
}

func TestAnotherAdministratorsChangeIsNotOverwrittenUnasked(t *testing.T) {
	s := serve(t, withShop)
	b := s.open("/console#configuration")
	b.sees(configurationField, "tills")
	shown := string(s.running.Configuration())
	b.fill(configurationField, strings.Replace(shown, `tills="1"`, `tills="2"`, 1))
	ct.Must(t, s.running.Reconfigure(t.Context(), []byte(strings.Replace(shown, `tills="1"`, `tills="3"`, 1))))
	b.click("button", "Apply")
	b.click("dialog button", "Cancel")
	b.sees(".badge", "changed by someone else")
	b.sees(configurationField, `tills="2"`)
	b.click("button", "Discard edits")
	b.sees(configurationField, `tills="3"`)
	ct.Equal(t, s.Generation(), 2)
}
