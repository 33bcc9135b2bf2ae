// Package browsertest drives headless Chromium, which can reach only 127.0.0.1, for tests.
package browsertest

import (
	"context"
	"encoding/json"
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

// Main runs a package's tests, and then ends the browser.
func Main(m *testing.M) {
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

// Tab is a page in Chromium. It fails its test on any exception or breach of the content policy.
type Tab struct {
	T        *testing.T
	Ctx      context.Context
	expected *atomic.Value // a part of the one complaint that is no fault
}

// ExpectComplaint lets the browser's console show messages that have this in them.
func (b Tab) ExpectComplaint(part string) { b.expected.Store(part) }

// Open loads a page in a tab that is closed when the test ends.
func Open(t *testing.T, url string) Tab {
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
	b := Tab{t, ctx, expected}
	b.Do(chromedp.EmulateViewport(1440, 900), chromedp.Navigate(url))
	return b
}

// Do runs steps that must succeed.
func (b Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	ct.Must(b.T, chromedp.Do(b.Ctx, steps...))
}

// Quoted returns a JavaScript string.
func Quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

// Eval returns the value of a JavaScript expression as a string.
func (b Tab) Eval(expression string) string {
	b.T.Helper()
	value, err := chromedp.Run(b.Ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	ct.Must(b.T, err)
	return value
}

// Await returns once the value of the expression passes the test.
func (b Tab) Await(expression, want string, passes func(value string) bool) {
	b.T.Helper()
	for deadline, ticks := time.Now().Add(time.Minute), time.Tick(20*time.Millisecond); ; <-ticks {
		value := b.Eval(expression)
		if passes(value) {
			return
		} else if time.Now().After(deadline) {
			b.T.Fatalf("%s\nshould be %s\nbut is %s", expression, want, value)
		}
	}
}

// Is returns once the expression has the value.
func (b Tab) Is(expression, want string) {
	b.T.Helper()
	b.Await(expression, want, func(value string) bool { return value == want })
}

// Query is the expression for the first element that a selector finds.
func Query(selector string) string { return "document.querySelector(" + Quoted(selector) + ")" }

// Each is the expression for something of every element e that a selector finds, with | between them.
func Each(selector, what string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].map(e => %s).join('|')", Quoted(selector), what)
}

// Sees returns once a visible element that the selector finds has the text in it.
func (b Tab) Sees(selector, text string) {
	b.T.Helper()
	b.Await(Each(selector, "e.checkVisibility() ? e.value || e.textContent : ''"), "showing "+text, func(value string) bool { return strings.Contains(value, text) })
}

// Click uses the mouse on the first visible element that the selector finds and whose text begins so.
func (b Tab) Click(selector, text string) {
	b.T.Helper()
	var x, y float64
	b.Await(fmt.Sprintf(`[...document.querySelectorAll(%s)].filter(e => e.checkVisibility() && e.textContent.startsWith(%s)).slice(0, 1).map(e => {
		e.scrollIntoView({block: 'nearest'});
		const box = e.getClientRects()[0];
		return (box.x + box.width / 2) + ' ' + (box.y + box.height / 2);
	})`, Quoted(selector), Quoted(text)), "somewhere", func(place string) bool {
		_, err := fmt.Sscan(place, &x, &y)
		return err == nil
	})
	b.Do(chromedp.MouseClickXY(x, y))
}

// Focus gives an element the keyboard.
func (b Tab) Focus(selector string) {
	b.T.Helper()
	b.Is(fmt.Sprintf("(e => (e?.focus(), e === document.activeElement))(%s)", Query(selector)), "true")
}

// Press sends each key's text with its keydown, as a keyboard does. chromedp.KeyEvent would type it even if the page said not to.
func (b Tab) Press(keys string, modifiers ...chromedp.Modifier) {
	b.T.Helper()
	for _, r := range keys {
		key := kb.Keys[r]
		event := input.DispatchKeyEventParams{Key: key.Key, Code: key.Code, WindowsVirtualKeyCode: key.Windows, Text: key.Text}
		for _, modifier := range modifiers {
			event.Modifiers, event.Text = event.Modifiers|int64(modifier), ""
		}
		for _, event.Type = range []input.DispatchKeyEventType{input.DispatchKeyEventTypeKeyDown, input.DispatchKeyEventTypeKeyUp} {
			_, err := chromedp.Call(b.Ctx, input.DispatchKeyEvent, event)
			ct.Must(b.T, err)
		}
	}
}

// Fill replaces the text of a field, as pasting does.
func (b Tab) Fill(selector, text string) {
	b.T.Helper()
	b.Focus(selector)
	b.Press("a", kb.ModifierCtrl)
	_, err := chromedp.Call(b.Ctx, input.InsertText, input.InsertTextParams{Text: text})
	ct.Must(b.T, err)
}

// Photograph saves the page in the folder $CONSOLE_SCREENSHOTS, if that is set.
func (b Tab) Photograph(name string) {
	b.T.Helper()
	if dir := os.Getenv("CONSOLE_SCREENSHOTS"); dir != "" {
		b.Is("document.getAnimations().length", "0")
		image, err := chromedp.Run(b.Ctx, chromedp.CaptureScreenshot())
		ct.Must(b.T, err)
		ct.Must(b.T, os.WriteFile(filepath.Join(dir, name+".png"), image, 0o600))
	}
}
