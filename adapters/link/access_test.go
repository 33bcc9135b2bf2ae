package link_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
	"github.com/espalier-pubsub/espalier/services/auth"
)

// guarded selects users, of whom only ada may read and write /secret.
func guarded(t *testing.T) string {
	hash, err := bcrypt.GenerateFromPassword([]byte("unused"), bcrypt.MinCost)
	ct.Must(t, err)
	passwd, perms := filepath.Join(t.TempDir(), "passwd"), filepath.Join(t.TempDir(), "perms")
	ct.Must(t, os.WriteFile(passwd, fmt.Appendf(nil, "ada:%s\neve:%[1]s\n", hash), 0o600))
	ct.Must(t, os.WriteFile(perms, []byte("allowuser inherit route /kn/secret ada\nallowuser inherit notify /kn/secret ada\n"), 0o600))
	return fmt.Sprintf(`<services><service use="auth" passwd=%q perms=%q/></services>`, passwd, perms)
}

func TestNoWayInOverALink(t *testing.T) {
	f := natsServer(t)
	publish, _ := native(t, f)
	for user, want := range map[string]string{"": "claimed last", "eve": "claimed last", "ada": "plain dotted claimed last"} {
		as := f
		if user != "" {
			as = f.With("principal", user)
		}
		for _, entry := range []string{as.Dispatcher(), as.Bridge("in")} {
			n := f.Start(t, entry+guarded(t), auth.Service)
			n.Session.SetPrincipal(core.Principal{Name: "ada"})
			all := n.Subscribe(`<filter/>`)
			publish("secret.a", `{"@id":"plain"}`)
			publish("open.%2E%2E.secret", `{"@id":"dotted"}`)
			publish("open", `{"@id":"claimed","@topic":"/secret"}`)
			publish("open", `{"@id":"last"}`)
			linktest.Expect(t, all, want)
			n.Close()
		}
	}
}

func TestNoWayOutOverABridge(t *testing.T) {
	f := natsServer(t)
	for user, first := range map[string]string{"eve": "open ", "ada": "secret "} {
		_, heard := native(t, f)
		n := f.Start(t, f.With("principal", user).Bridge("out")+guarded(t), auth.Service)
		n.Session.SetPrincipal(core.Principal{Name: "ada"})
		n.Publish(`{"@topic":"/secret"}{"@topic":"/open"}`)
		ct.Says(t, linktest.Heard(t, heard), first)
		n.AwaitMetric("link_waiting", 0)
	}
}
