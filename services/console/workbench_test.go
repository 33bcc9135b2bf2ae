package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

const (
	subscriptionField = `textarea[aria-label=Subscription]`
	eventsField       = `textarea[aria-label=Events]`
	notifications     = `.feed[aria-label=Notifications]`
)

var verdicts = each(".node", "e.dataset.tag + ' ' + e.classList[1]")

func TestEventsLightUpTheTree(t *testing.T) {
	s := serve(t, "")
	b := s.open("/console#workbench")
	b.Click("button", "Subscribe")
	b.Is(verdicts, "then silent|repeat silent|filter silent|filter silent")
	b.Sees(".node", `EQ name="login" value="failed"`)

	b.Focus(eventsField)
	b.Press(kb.Enter, kb.ModifierCtrl)
	b.Is(verdicts, "then silent|repeat silent|filter held|filter failed")
	b.Sees(".node.failed", `saw "failed"`)
	for line := 2; line <= 5; line++ {
		b.Click("button", fmt.Sprint("Publish line ", line))
	}
	b.Is(verdicts, "then held|repeat silent|filter failed|filter held")
	b.Sees(".node.held", "emits e1 e2 e4 e5")
	b.Is(each(notifications+" .event b", "e.textContent"), "e1|e2|e4|e5")

	b.Focus("[role=listbox]")
	b.Press(kb.ArrowDown)
	b.Is(verdicts, "then silent|repeat held|filter held|filter failed")
	b.Sees(".node[data-tag=then]", "waits for step 2")
	b.Is(each(".branches path", "e.classList.contains('held')"), "false|true|true")
	b.Click("h1", "")
	b.Photograph("workbench")

	b.Click("nav a", "Status")
	s.AwaitSubscriptions(t, 0)
}

func TestATreeTooWideForThePageIsStacked(t *testing.T) {
	b := serve(t, `<subscription><plugin use="or"/></subscription>`).open("/console#workbench")
	b.Fill(subscriptionField, "<or>"+strings.Repeat(`<filter><ANY name="other"/></filter>`, 4)+`<then><filter/><filter/></then></or>`)
	b.Click("button", "Publish line")
	b.Sees(".node.held", "emits e1")
	b.Is("(e => [e.className, e.scrollWidth <= e.clientWidth])("+query(".tree")+")", "tree stacked,true")
	b.Photograph("stacked")
	b.Fill(subscriptionField, "<or><filter/><filter/></or>")
	b.Press(kb.Enter, kb.ModifierCtrl)
	b.Is(query(".tree")+".className", "tree")
}

func TestEveryExampleFires(t *testing.T) {
	b := serve(t, "").open("/console#workbench")
	for _, fired := range []string{"e1|e2|e4|e5", "101.5", "e2|e3", "e2"} {
		b.Focus("select[aria-label=Examples]")
		b.Press(kb.ArrowDown)
		b.Click("button", "Publish all")
		b.Is(each(notifications+" .event", `/^e\d/.exec(e.textContent) ?? e.lastChild.lastChild.textContent`), fired)
	}
	b.Sees(".cause", "a timer")
	b.Is(each("select[aria-label=Examples] option", "e.selected"), "false|false|false|false|true")
}

func TestProblemsAreMarkedWhereTheyStand(t *testing.T) {
	s := serve(t, "")
	b := s.open("/console#workbench")
	b.Fill(subscriptionField, "<then within=\"soon\">\n  <!-- 😀😀 --><fliter/>\n  <filter/>\n</then>")
	b.Is(each(".editor mark", "e.textContent"), "within|<fliter")
	b.Sees(".problems", "filter")
	b.Photograph("problems")
	b.Click(".problems button", "2:")
	b.Is("document.activeElement.value.substr(document.activeElement.selectionStart, 7)", "<fliter")
	b.Click("button", "Publish all")
	b.Sees(".badge", "not subscribed")

	b.Fill(subscriptionField, "<filter/>")
	b.Is(each(".editor mark, .problems li", "e.textContent"), "")
	b.Fill(eventsField, "{\"a\":1}\n\n{\"a\":oops}")
	b.Press(kb.Enter, kb.ModifierCtrl)
	b.Sees(".problems button", "3:6")
	b.Is(each(".faulty", "e.textContent"), `{"a":oops}`)
	b.Click("button", "Publish all")
	b.Sees(".problems button", "3:6")
	ct.Says(t, s.send("GET /console/api/panels/status", "").body, `{"label":"Events","value":{"kind":"integer","text":"0"}}`)

	b.Do(chromedp.Reload())
	b.Sees(eventsField, "oops")
}

func TestNumbersStayExactAndTextStaysText(t *testing.T) {
	b := serve(t, "").open("/console#workbench")
	b.Fill(subscriptionField, `<filter><GT name="n" value="9007199254740992"/><ANY name='&lt;img src=x&gt;'/></filter>`)
	members := fmt.Sprintf(`"n":9007199254740993,"2":30.0,"__proto__":[-9223372036854775808],"<img src=x>":%q`, markup)
	b.Fill(eventsField, fmt.Sprintf(`{"@id":%q,%s}`, markup, members))
	b.Click("button", "Publish all")
	shown := fmt.Sprintf(`%s n=9007199254740993 2=30.0 __proto__=[-9223372036854775808] <img src=x>=%q`, markup, markup)
	for _, place := range []string{notifications, ".cause", "[role=listbox]"} {
		b.Is(each(place+" .event", "e.textContent"), shown)
	}
	b.Sees(".node.held", "saw 9007199254740993")
	b.Sees(".node.held", "emits "+markup)
	b.tookNoMarkup()
}

func TestAnothersSubscriptionIsWatchedUntilItEnds(t *testing.T) {
	s := serve(t, "")
	const name = "a/b?c#d " + markup
	watched := s.subscribe(name, `<then><filter><ANY name="n"/></filter><filter><ANY name="never"/></filter></then>`)
	s.Publish(t, servetest.Numbered(0, 0))
	b := s.open("/console#subscriptions")
	b.Sees("td code", `<ANY name="never"/>`)
	b.Photograph("subscriptions")
	b.Click("td a", name)
	b.Sees(".badge", "watching "+name)
	b.Sees(".node[data-tag=then]", "waits for step 2")
	b.Sees(subscriptionField, `<ANY name="never"/>`)

	var flood []*core.Event
	for n := range 250 {
		flood = append(flood, servetest.Numbered(n+1, 0))
	}
	s.Publish(t, flood...)
	b.Sees(".cause", "n=250")
	b.Sees("footer", "50 older ones are no longer kept")
	ct.Equal(t, strings.Count(b.Eval(each("[role=option]", "1")), "1"), 200)
	watched.Close()
	b.Sees(".alert", "the subscription has ended")
	b.tookNoMarkup()
}

// The scripts' own invariants, on seeded random input.
func TestJSONIsTakenApartExactlyAndColouringLosesNothing(t *testing.T) {
	b := serve(t, "").open("/console")
	ct.Equal(t, b.Eval(`(async () => {
		const {membersOf, partsOf} = await import('./panels/workbench/exact.js');
		const {highlight} = await import('./lib/highlight.js');
		let seed = 1, checked = 0;
		const below = n => (seed = seed * 48271 % 2147483647) % n;
		const some = make => Array.from({length: below(5)}, make);
		const pieces = [...'"\\{}[],: \n<>=\'/-é😀a1', '<!--', '-->'];
		const text = () => some(() => pieces[below(pieces.length)]).join('');
		const object = members => '{' + members.map(([name, value]) => JSON.stringify(name) + ':' + value).join(',') + '}';
		const value = depth => [
			() => JSON.stringify(text()), () => String(2n ** 63n - BigInt(below(1000))), () => '30.0', () => 'null',
			() => '[' + some(() => value(depth + 1)).join(',') + ']', () => object(some(() => [text(), value(depth + 1)])),
		][below(depth < 3 ? 6 : 4)]();
		for (; checked < 2000; checked++) {
			const members = some(() => [text(), value(0)]), items = some(() => value(0)), typed = some(text).join('');
			if (JSON.stringify(membersOf(object(members))) !== JSON.stringify(members)) return object(members);
			if (JSON.stringify(partsOf('[' + items.join(', ') + ']')) !== JSON.stringify(items)) return items;
			if (highlight(typed).map(token => token.text).join('') !== typed) return typed;
		}
		return checked;
	})()`), "2000")
}
