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
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"golang.org/x/crypto/bcrypt"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

func TestAnAdministratorSignsInWithAPassword(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("sesame"), bcrypt.MinCost)
	ct.Must(t, err)
	passwd := filepath.Join(t.TempDir(), "passwd")
	ct.Must(t, os.WriteFile(passwd, fmt.Appendf(nil, "root:%s\n", hash), 0o600))
	s := serve(t, `<services><service use="auth" passwd="`+passwd+`"/></services>`)
	b := s.open("/healthz")
	asked := b.answerPrompts("root", "sesame")
	b.Do(chromedp.Navigate(strings.Replace(s.URL, "//", "//root@", 1) + "/console/#workbench"))
	b.Click("button", "Publish all")
	b.Sees(notifications, "e5")
	ct.Equal(t, asked.Load() > 0, true)
}

// answerPrompts stands in for the user at the browser's password dialog, and counts how often that opens.
func (b tab) answerPrompts(user, password string) *atomic.Int64 {
	asked := new(atomic.Int64)
	requests, prompts := chromedp.Events(b.Ctx, fetch.RequestPaused), chromedp.Events(b.Ctx, fetch.AuthRequired)
	go func() {
		for request, err := range requests {
			if err != nil {
				return
			}
			_, _ = chromedp.Call(b.Ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: request.RequestID}) // the page may have given up
		}
	}()
	go func() {
		for prompt, err := range prompts {
			if err != nil {
				return
			}
			asked.Add(1)
			_, _ = chromedp.Call(b.Ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{
				RequestID: prompt.RequestID,
				AuthChallengeResponse: &fetch.AuthChallengeResponse{
					Response: fetch.AuthChallengeResponseResponseProvideCredentials, Username: user, Password: password,
				},
			})
		}
	}()
	_, err := chromedp.Call(b.Ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
	ct.Must(b.T, err)
	return asked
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
	proxy := httptest.NewServer(http.StripPrefix("/below", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}))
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
