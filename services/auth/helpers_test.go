package auth_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/espalier-pubsub/espalier/core"
	. "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
	"github.com/espalier-pubsub/espalier/services/auth"
	"github.com/espalier-pubsub/espalier/services/auth/internal/accessfile"
	"github.com/espalier-pubsub/espalier/services/watch"
)

func passwordOf(user string) string { return "password-of-" + user }
func tokenOf(user string) string    { return "token-of-" + user }

func entry(user, password string) string {
	hash, _ := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	return user + ":" + string(hash) + "\n"
}

// folder has the four files, with a password and a token for each of the users.
type folder struct {
	t   testing.TB
	dir string
}

func newFolder(t testing.TB, perms string) folder {
	f := folder{t, t.TempDir()}
	var passwd, tokens string
	for _, user := range []string{"root", "ada", "bob", "eve"} {
		passwd += entry(user, passwordOf(user))
		tokens += fmt.Sprintf("%s:%x\n", user, accessfile.DigestOf(tokenOf(user)))
	}
	f.write("passwd", passwd)
	f.write("tokens", tokens)
	f.write("group", "staff:::ada,bob\n")
	f.write("perms", perms)
	return f
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) write(name, content string) {
	Must(f.t, os.WriteFile(f.path(name), []byte(content), 0o600))
}

func (f folder) service(more string) string {
	return fmt.Sprintf(`<service use="auth" passwd=%q group=%q perms=%q tokens=%q %s/>`,
		f.path("passwd"), f.path("group"), f.path("perms"), f.path("tokens"), more)
}

func (f folder) body(more string) string {
	return `<subscription><plugin use="topic"/></subscription><services>` + f.service(more) + `</services>`
}

func (f folder) start(more string) *Rig { return Start(f.t, f.body(more), auth.Service, topic.Topic) }

// settling is long enough for a change to be seen twice, and for connections to be held to it.
const settling = 3 * watch.Interval

func send(session *core.Session, tags string) (string, error) {
	protocol, err := parser.Protocol("", []byte("<protocol>"+tags+"</protocol>"), core.Limits{})
	if err != nil {
		return "", err
	}
	answer, err := session.Send(context.Background(), protocol)
	if err != nil {
		return "", err
	}
	return string(parser.AppendElement(nil, answer)), nil
}

// signIn returns a new session from an address, and how its <authenticate> fared.
func signIn(r *Rig, address, attributes string) (*Rig, error) {
	r = r.As("")
	r.Session = r.Broker().Session(core.Client{Address: address})
	_, err := send(r.Session, "<authenticate "+attributes+"/>")
	return r, err
}

func withPassword(user, password string) string {
	return fmt.Sprintf("user=%q password=%q", user, password)
}

var startOfRig = time.Date(2026, 1, 5, 9, 30, 0, 0, time.UTC)
