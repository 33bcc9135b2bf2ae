package console_test

import (
	"flag"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/browsertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	browsertest.Main(m)
}

// tab is a page of the console in Chromium.
type tab struct{ browsertest.Tab }

var quoted, query, each = browsertest.Quoted, browsertest.Query, browsertest.Each

func (s site) open(address string) tab {
	s.t.Helper()
	return tab{browsertest.Open(s.t, s.URL+address)}
}

// tookNoMarkup checks the page after it has shown the constant markup.
func (b tab) tookNoMarkup() {
	b.T.Helper()
	ct.Equal(b.T, b.Eval("[document.querySelectorAll('main img, dialog img, #notices img').length, window.injected]"), "0,")
}
