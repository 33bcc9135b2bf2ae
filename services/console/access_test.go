package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"golang.org/x/crypto/bcrypt"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func TestAnAdministratorSignsInWithAPassword(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("sesame"), bcrypt.MinCost)
	ct.Must(t, err)
	passwd := filepath.Join(t.TempDir(), "passwd")
	ct.Must(t, os.WriteFile(passwd, fmt.Appendf(nil, "root:%s\n", hash), 0o600))
	s := serve(t, `<services><service use="auth" passwd="`+passwd+`"/></services>`)
	b := s.open("/healthz")
	asked := b.AnswerPrompts("root", "sesame")
	b.Do(chromedp.Navigate(strings.Replace(s.URL, "//", "//root@", 1) + "/console/#workbench"))
	b.Click("button", "Publish all")
	b.Sees(notifications, "e5")
	ct.Equal(t, asked.Load() > 0, true)
}

func TestAVisitorWhoMayNotAdministerIsToldWhy(t *testing.T) {
	s := serve(t, withShop)
	b := s.open("/healthz")
	_, err := chromedp.Call(b.Ctx, network.SetExtraHTTPHeaders, network.SetExtraHTTPHeadersParams{Headers: network.Headers{"X-Forwarded-For": "192.0.2.1"}})
	ct.Must(t, err)
	b.Do(chromedp.Navigate(s.URL + "/console"))
	b.Sees("#trouble", "administ")
	b.Is(each("nav a, .card", "1"), "")
}

func TestTheConsoleWorksBelowAProxysPrefix(t *testing.T) {
	s := serve(t, "")
	target, err := url.Parse(s.URL)
	ct.Must(t, err)
	proxy := httptest.NewServer(http.StripPrefix("/below", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { servetest.Forward(r, target) }}))
	t.Cleanup(proxy.Close)
	s.URL = proxy.URL + "/below"
	b := s.open("/console#workbench")
	b.Click("button", "Publish all")
	b.Sees(notifications, "e5")
	b.Click("nav a", "Configuration")
	b.Sees(configurationField, "<architecture>")
}

func TestTheBrowserRefusesMarkupFromAnyScript(t *testing.T) {
	b := serve(t, "").open("/console")
	b.ExpectComplaint("TrustedHTML")
	ct.Equal(t, b.Eval(`(() => { try { document.body.innerHTML = '<b>'; } catch (e) { return e.name; } })()`), "TypeError")
}
