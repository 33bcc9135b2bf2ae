package auth_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	. "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/auth/internal/accessfile"
	"github.com/espalier-pubsub/espalier/services/watch"
)

// reads reports whether a subscription gets a secret event that is published now.
func reads(t *testing.T, r *Rig, s *core.Subscription) bool {
	t.Helper()
	r.As("root").Publish(`{"@topic":"/secret"}`)
	return len(Received(t, s)) == 1
}

const forStaff = "allowgroup route /kn/secret staff\n"

func TestChangedFilesBindSubscriptionsInForce(t *testing.T) {
	f := newFolder(t, forStaff)
	r := f.start("")
	s := r.As("bob").Subscribe("<filter/>")
	for i, step := range []struct {
		file, content string
		reads         bool
	}{
		{"group", "staff:::ada", false},
		{"perms", forStaff + "allowuser route /kn/secret bob", true},
		{"passwd", entry("root", "x"), false},
		{"passwd", "root:\nbob:*", true},
	} {
		f.write(step.file, step.content)
		if i%2 == 0 {
			r.Clock.Advance(settling)
		} else {
			Must(t, r.Change(f.body(""))) // a reload does not wait
		}
		Equal(t, reads(t, r, s), step.reads)
	}
}

func TestABrokenMissingOrHalfWrittenFileOpensNothing(t *testing.T) {
	f := newFolder(t, forStaff)
	r := f.start("")
	s := r.As("eve").Subscribe("<filter/>")

	f.write("perms", "# The rules") // as a writer leaves it for a moment
	r.Clock.Advance(watch.Interval)
	Equal(t, reads(t, r, s), false)

	f.write("perms", "")
	r.Clock.Advance(settling)
	Equal(t, reads(t, r, s), false)
	Says(t, r.Log.String(), "has become empty")

	f.write("perms", "allowgrop route /kn/secret staff")
	r.Clock.Advance(3 * settling)
	Equal(t, reads(t, r, s), false)
	Equal(t, strings.Count(r.Log.String(), "perms:1: a rule begins"), 1)
	Refused(t, r.Change(f.body("")), accessfile.CodeBadEntry, "perms:1")

	Must(t, os.Remove(f.path("perms")))
	r.Clock.Advance(settling)
	Equal(t, reads(t, r, s), false)
	Says(t, r.Log.String(), "cannot read the file")

	f.write("perms", "# none")
	r.Clock.Advance(settling)
	Equal(t, reads(t, r, s), true)
}

func TestAConnectionEndsWithItsCredentials(t *testing.T) {
	password, token := withPassword("bob", passwordOf("bob")), fmt.Sprintf("token=%q", tokenOf("bob"))
	for name, c := range map[string]struct {
		credentials string
		revoke      func(f folder) error
	}{
		"a new password": {password, func(f folder) error { return accessfile.SetPassword(f.path("passwd"), "bob", "aa9TsAg8bf3eo") }},
		"a removed user": {password, func(f folder) error { return accessfile.RemoveUser(f.path("passwd"), "bob") }},
		"a token's user": {token, func(f folder) error { return accessfile.RemoveUser(f.path("passwd"), "bob") }},
		"a token":        {token, func(f folder) error { return accessfile.RemoveTokens(f.path("tokens"), "bob") }},
		"an expiry": {token, func(f folder) error {
			f.write("tokens", fmt.Sprintf("bob:%x:%s", accessfile.DigestOf(tokenOf("bob")), startOfRig.Add(settling+2*time.Second).Format(time.RFC3339)))
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, forStaff)
			r := f.start("")
			bob, err := signIn(r, "", c.credentials)
			Must(t, err)
			ada, err := signIn(r, "", withPassword("ada", passwordOf("ada")))
			Must(t, err)
			s := bob.Subscribe("<filter/>")
			Must(t, r.Change(f.body(`recheck="5m"`))) // the next service must know of the connection too
			r.Clock.Advance(settling)
			Equal(t, reads(t, r, s), true)

			r.Publish(`{"unread":true}`)
			Must(t, c.revoke(f))
			r.Clock.Advance(settling)
			_, err = s.Take(nil)
			Refused(t, err, core.CodeUnauthenticated, "no longer valid")
			_, err = bob.Try(`{"a":1}`)
			Refused(t, err, core.CodeUnauthenticated, "no longer valid")
			_, err = signIn(r, "", c.credentials)
			Refused(t, err, core.CodeUnauthenticated)
			Must(t, ada.Session.Err())
		})
	}
}
