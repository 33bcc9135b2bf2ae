package console_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// browser is started by the first test that needs it, and ended after the last.
var browser struct {
	once sync.Once
	ctx  context.Context
	end  func()
	err  error
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	m.Run()
	if browser.end != nil {
		browser.end()
	}
}

func startBrowser(program string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("lang", "en-US"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	browser.ctx, _ = chromedp.NewContext(allocator)
	browser.end = func() {
		_ = chromedp.Cancel(browser.ctx)
		release()
	}
	browser.err = chromedp.Do(browser.ctx)
}

// tab is a page of the console in Chromium. It fails its test on any exception or breach of the content policy.
type tab struct {
	t        *testing.T
	ctx      context.Context
	expected *atomic.Value // a part of the one complaint that is no fault
}

func (b tab) expectComplaint(part string) { b.expected.Store(part) }

func (s site) open(address string) tab {
	t := s.t
	t.Helper()
	program := servetest.Program(t, "chromium")
	browser.once.Do(func() { startBrowser(program) })
	ct.Must(t, browser.err)
	ctx, closeTab := chromedp.NewContext(browser.ctx)
	messages, heard, expected := chromedp.Console(ctx), make(chan struct{}), new(atomic.Value)
	go func() {
		defer close(heard)
		for m, err := range messages {
			if err != nil {
				return
			}
			part, expects := expected.Load().(string)
			if m.Source != "network" && (!expects || !strings.Contains(m.Text, part)) { // refusals are part of the tests
				t.Errorf("the browser says: %s (%s:%d)", m.Text, m.URL, m.Line+1)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-heard
	})
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	t.Cleanup(cancel)
	b := tab{t, ctx, expected}
	b.do(chromedp.EmulateViewport(1440, 900), chromedp.Navigate(s.URL+address))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ct.Must(b.t, chromedp.Do(b.ctx, steps...))
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

// eval returns the value of a JavaScript expression as a string.
func (b tab) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	ct.Must(b.t, err)
	return value
}

// await returns once the value of the expression passes the test.
func (b tab) await(expression, want string, passes func(value string) bool) {
	b.t.Helper()
	for deadline, ticks := time.Now().Add(time.Minute), time.Tick(20*time.Millisecond); ; <-ticks {
		value := b.eval(expression)
		if passes(value) {
			return
		} else if time.Now().After(deadline) {
			b.t.Fatalf("%s\nshould be %s\nbut is %s", expression, want, value)
		}
	}
}

func (b tab) is(expression, want string) {
	b.t.Helper()
	b.await(expression, want, func(value string) bool { return value == want })
}

func query(selector string) string { return "document.querySelector(" + quoted(selector) + ")" }

// each is the expression for something of every element e that a selector finds, with | between them.
func each(selector, what string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].map(e => %s).join('|')", quoted(selector), what)
}

func (b tab) sees(selector, text string) {
	b.t.Helper()
	b.await(each(selector, "e.checkVisibility() ? e.value || e.textContent : ''"), "showing "+text, func(value string) bool { return strings.Contains(value, text) })
}

// click uses the mouse on the first visible element that the selector finds and whose text begins so.
func (b tab) click(selector, text string) {
	b.t.Helper()
	var x, y float64
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%s)].filter(e => e.checkVisibility() && e.textContent.startsWith(%s)).slice(0, 1).map(e => {
		e.scrollIntoView({block: 'nearest'});
		const box = e.getClientRects()[0];
		return (box.x + box.width / 2) + ' ' + (box.y + box.height / 2);
	})`, quoted(selector), quoted(text)), "somewhere", func(place string) bool {
		_, err := fmt.Sscan(place, &x, &y)
		return err == nil
	})
	b.do(chromedp.MouseClickXY(x, y))
}

func (b tab) focus(selector string) {
	b.t.Helper()
	b.is(fmt.Sprintf("(e => (e?.focus(), e === document.activeElement))(%s)", query(selector)), "true")
}

// press sends each key's text with its keydown, as a keyboard does. chromedp.KeyEvent would type it even if the page said not to.
func (b tab) press(keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	for _, r := range keys {
		key := kb.Keys[r]
		event := input.DispatchKeyEventParams{Key: key.Key, Code: key.Code, WindowsVirtualKeyCode: key.Windows, Text: key.Text}
		for _, modifier := range modifiers {
			event.Modifiers, event.Text = event.Modifiers|int64(modifier), ""
		}
		for _, event.Type = range []input.DispatchKeyEventType{input.DispatchKeyEventTypeKeyDown, input.DispatchKeyEventTypeKeyUp} {
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event)
			ct.Must(b.t, err)
		}
	}
}

// fill replaces the text of a field, as pasting does.
func (b tab) fill(selector, text string) {
	b.t.Helper()
	b.focus(selector)
	b.press("a", kb.ModifierCtrl)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	ct.Must(b.t, err)
}

// photograph saves the page in the folder $CONSOLE_SCREENSHOTS, if that is set.
func (b tab) photograph(name string) {
	b.t.Helper()
	if dir := os.Getenv("CONSOLE_SCREENSHOTS"); dir != "" {
		b.is("document.getAnimations().length", "0")
		image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		ct.Must(b.t, err)
		ct.Must(b.t, os.WriteFile(filepath.Join(dir, name+".png"), image, 0o600))
	}
}

// tookNoMarkup checks the page after it has shown the constant markup.
func (b tab) tookNoMarkup() {
	b.t.Helper()
	ct.Equal(b.t, b.eval("[document.querySelectorAll('main img, dialog img, #notices img').length, window.injected]"), "0,")
}
