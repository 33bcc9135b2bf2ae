package microserver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/crypto/bcrypt"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/browsertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
	"github.com/espalier-pubsub/espalier/services/auth"
)

// startGuarded runs a router on which only ada may read and write /secret.
func startGuarded(t *testing.T, required bool) (r *kntest.Router, passwd string) {
	dir, users := t.TempDir(), ""
	for _, user := range []string{"ada", "bob"} {
		hash, err := bcrypt.GenerateFromPassword([]byte(user+"!"), bcrypt.MinCost)
		ct.Must(t, err)
		users += fmt.Sprintf("%s:%s\n", user, hash)
	}
	passwd, perms := filepath.Join(dir, "passwd"), filepath.Join(dir, "perms")
	ct.Must(t, os.WriteFile(passwd, []byte(users), 0o600))
	ct.Must(t, os.WriteFile(perms, []byte("allowuser inherit route /kn/secret ada\nallowuser inherit notify /kn/secret ada\n"), 0o600))
	return kntest.Start(t, kntest.Options{Folder: "testdata", Known: []core.Component{auth.Service}, Body: fmt.Sprintf(
		`<services><service use="knownow" staticFiles="pages"/><service use="auth" passwd=%q perms=%q required="%t"/></services>`, passwd, perms, required,
	)}), passwd
}

// visit opens the page, and gives the user's password if the browser asks.
func visit(t *testing.T, r *kntest.Router, user string) browsertest.Tab {
	b := browsertest.Open(t, siteOf(r)+"/healthz")
	b.AnswerPrompts(user, user+"!")
	b.Do(chromedp.Navigate(siteOf(r)))
	return b
}

func TestThePageHasTheRightsOfItsUserForAsLongAsTheyLast(t *testing.T) {
	r, passwd := startGuarded(t, true)
	b := visit(t, r, "bob")
	ct.Equal(t, b.Eval(`[kn.userid, kn.tunnelURI.includes('/who/bob/')]`), "bob,true")
	ct.Equal(t, b.Eval(`Promise.all([codeOf('subscribe', '/secret', keep, null), codeOf('publish', '/secret', 'forged'),
		codeOf('subscribe', '/open', keep, null), codeOf('publish', '/open', 'mine')])`), "403,403,200,200")
	ada := r.As("ada")
	ada.Notify("/secret", "plan")
	ada.Notify("/open", "hers")
	b.Is("got", "mine,hers")
	ada.Retains("/secret", "plan")
	ada.Expect(403, "journal", "add_journal", "kn_from", b.Eval("kn.tunnelURI"))

	users, err := os.ReadFile(passwd)
	ct.Must(t, err)
	ct.Must(t, os.WriteFile(passwd, []byte(strings.Split(string(users), "\n")[0]), 0o600))
	r.Clock.Advance(5 * time.Second)
	b.Is("stops", "1")
}

func TestAPageThatSignsInAtItsFirstRefusalGetsWhatItAskedFor(t *testing.T) {
	r, _ := startGuarded(t, false)
	b := visit(t, r, "ada")
	ct.Equal(t, b.Eval(`codeOf('subscribe', '/open', keep, null)`), "200")
	ct.Says(t, b.Eval(`statusOf('subscribe', '/secret', keep, null)`), "200 OK")
	b.Is(`gaps.some(e => e.kn_route_location.includes('/open/kn_routes/'))`, "true") // its earlier route has been made again
	r.Expect(401, "journal", "add_journal", "kn_from", b.Eval("kn.tunnelURI"))
	r.As("ada").Notify("/secret", "plan")
	r.Notify("/open", "news")
	b.Is("got", "plan,news")
}
