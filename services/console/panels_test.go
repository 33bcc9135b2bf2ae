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
	b.Is(each("nav h2, nav a", "e.textContent"), "Status|Workbench|Subscriptions|Components|Configuration|Shop|Stock|Window")
	b.Is(each(".card h2", "e.textContent"), "Traffic, each second|Memory|Shop|Event log")
	s.subscribe("all", servetest.All)
	s.Publish(t, servetest.Numbered(1, 0), servetest.Numbered(2, 0), servetest.Numbered(3, 0))
	s.Logger().Warn(markup, "who", markup)
	b.Sees(".figures", "Subscriptions1Events3Refused0Notifications3")
	b.Is(query(".legend tr:nth-child(2) td:last-child")+".textContent > 0", "true")
	b.Is(query(".series-0 .line")+"?.getBBox().height > 0", "true")
	b.Sees("tbody tr", "warning"+markup)
	b.Sees("tbody tr", "subscribedsubscription=all")
	b.tookNoMarkup()
	b.Photograph("status")

	ct.Must(t, s.Close(t.Context()))
	b.Sees("#trouble", "The service does not answer.")
}

func TestAPacksTableIsSortedSearchedPagedAndActedOnByKeyboard(t *testing.T) {
	s := serve(t, withShop)
	b := s.open("/console#stock")
	b.Sees("footer", "1–50 of 122 rows")
	b.Photograph("pack")
	b.Focus("th:nth-child(2) button")
	b.Press(kb.Enter)
	b.Sees("th[aria-sort=ascending]", "Count")
	b.Press(kb.Enter)
	b.Is(each(".scrolls tbody tr:nth-child(-n+3) .number", "e.textContent"), "9,007,199,254,740,993|9,007,199,254,740,992|119")
	b.Click("button", "Next")
	b.Sees("footer", "51–100 of 122 rows")
	b.Press("/IMG")
	b.Sees("footer", "1 row, found among 122")

	b.Focus("td button")
	b.Press(kb.Enter)
	b.Sees("dialog", "Throw it away?Item"+markup)
	b.tookNoMarkup()
	b.Photograph("dialog")
	b.Press(kb.Escape)
	b.Is(query("dialog")+" ?? document.activeElement.textContent", "Discard")
	ct.Equal(t, s.shop().has(markup), true)
	b.Press(kb.Enter)
	b.Sees("dialog", "Throw it away?")
	b.Press(kb.Tab + kb.Enter)
	b.Sees("#notices", "Discarded "+markup)
	b.Sees(".empty", "No row has all of those words.")
	ct.Equal(t, s.shop().has(markup), false)
	b.tookNoMarkup()
}

func TestAPacksFormKeepsWhatIsTypedAndShowsProblemsBesideTheirFields(t *testing.T) {
	s := serve(t, withShop)
	b := s.open("/console#stock")
	b.Is(each(".field label", "e.firstChild.textContent + '=' + (e.control.checked || e.control.value)"), "Name=corner|Most items=200|Open=true|Till=card|Pin=|Suppliers=")
	b.Fill("[name=mostItems]", "many")
	s.send("POST /console/api/panels/stock/configure", `{"name":"elsewhere"}`)
	b.Sees("[name=name]", "ELSEWHERE")
	b.Is("document.activeElement.value", "many")
	b.Press(kb.Enter)
	b.Sees(".field:has([name=mostItems][aria-invalid=true]) .fault", `"many"`)

	b.Fill("[name=mostItems]", "9007199254740993")
	b.Fill("[name=suppliers]", "north farm\n\nsouth farm")
	b.Click("[name=open]", "")
	b.Fill("[name=name]", "taken")
	b.Press(kb.Enter)
	b.Is(each(".fault:not(:empty)", "e.parentElement.querySelector('[name]').name + ': ' + e.textContent"), "name: another shop has that name")
	b.Fill("[name=name]", "orchard")
	b.Press(kb.Enter)
	b.Sees("#notices", `9007199254740993 false card ["north farm" "south farm"]`)
	b.Sees("[name=name]", "ORCHARD")
}

func TestAPacksScriptRunsAndItsPanelsGoWithIt(t *testing.T) {
	s := serve(t, withShop)
	b := s.open("/console#stock")
	b.Click("td a", markup)
	b.Sees("#display", markup)
	b.Is("getComputedStyle("+query("#display")+").color", "rgb(1, 2, 3)")
	ct.Must(t, s.running.Reconfigure(t.Context(), ct.Document(`<listen address="127.0.0.1:0"/><pack use="essentials"/>`)))
	b.Sees("#trouble", "no such panel")
	b.Is("[window.left, document.querySelectorAll('nav a').length]", "true,5")
}

func TestTheConfigurationIsEditedSavedAndReset(t *testing.T) {
	s := serve(t, withShop)
	b := s.open("/console#configuration")
	b.Sees(configurationField, `password="[secret `)
	shown := b.Eval(query(configurationField) + ".value")
	b.Fill(configurationField, strings.Replace(shown, `tills="1"`, `tills="two"`, 1))
	b.Is(each(".editor mark", "e.textContent"), "tills")
	b.Photograph("configuration")
	b.Fill(configurationField, strings.Replace(shown, "127.0.0.1:0", "127.0.0.1:1", 1))
	b.Click("button", "Apply")
	b.Sees(".problems", "without a restart")
	b.Sees(".faulty", "<listen")
	ct.Equal(t, s.Generation(), 1)

	b.Fill(configurationField, strings.Replace(shown, `tills="1"`, `tills="2"`, 1))
	b.Click("nav a", "Status")
	b.Sees("h1", "Status")
	b.Click("nav a", "Configuration")
	b.Sees(".badge", "edited, not applied")
	b.Focus(configurationField)
	b.Press(kb.Enter, kb.ModifierCtrl)
	b.Sees(".figures", "Version in force2")
	b.Sees(".tall .badge", "in force")
	b.Click("button", "Save for start-up")
	b.Sees(".figures", "the one in force")
	restarted := serveSaving(t, s.saved, withShop)
	ct.Says(t, string(restarted.running.Configuration()), `tills="2"`)
	ct.Equal(t, s.shop().password+restarted.shop().password, "hushhush")

	b.Click("button", "Reset")
	b.Click("dialog button", "Reset")
	b.Sees(configurationField, `tills="1"`)
	_, err := os.Stat(s.saved)
	ct.Equal(t, os.IsNotExist(err), true)
}

func TestAnotherAdministratorsChangeIsNotOverwrittenUnasked(t *testing.T) {
	s := serve(t, withShop)
	b := s.open("/console#configuration")
	b.Sees(configurationField, "tills")
	shown := string(s.running.Configuration())
	b.Fill(configurationField, strings.Replace(shown, `tills="1"`, `tills="2"`, 1))
	ct.Must(t, s.running.Reconfigure(t.Context(), []byte(strings.Replace(shown, `tills="1"`, `tills="3"`, 1))))
	b.Click("button", "Apply")
	b.Click("dialog button", "Cancel")
	b.Sees(".badge", "changed by someone else")
	b.Sees(configurationField, `tills="2"`)
	b.Click("button", "Discard edits")
	b.Sees(configurationField, `tills="3"`)
	ct.Equal(t, s.Generation(), 2)
}
