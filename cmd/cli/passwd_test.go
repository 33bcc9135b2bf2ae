package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/espalier-pubsub/espalier/internal/certtest"
)

func passwd(t *testing.T, input string, args ...string) *command {
	return surroundings{in: strings.NewReader(input)}.start(t, append([]string{"passwd"}, args...)...)
}

func TestPasswdPrintsAnEntry(t *testing.T) {
	entry := passwd(t, " two words \r\n", "ada").exits(0).out.String()
	err := bcrypt.CompareHashAndPassword([]byte(strings.TrimSpace(strings.TrimPrefix(entry, "ada:"))), []byte(" two words "))
	if err != nil || !strings.HasPrefix(entry, "ada:$2a$10$") {
		t.Errorf("%q: %v", entry, err)
	}
}

func TestPasswdRefuses(t *testing.T) {
	broken := write(t, "passwd", "bob:hunter2\n")
	for _, c := range []struct {
		input, args string
		code        int
		says        string
	}{
		{"", "ada", 1, "must hold one line"},
		{"hunter2\nhunter2\n", "ada", 1, "must hold one line"},
		{"", "ada hunter2", 2, "takes one user"},
		{"", "ada:hunter2", 2, "without a colon"},
		{"", "--token ada", 2, "need --file"},
		{"", "--expires 1d ada", 2, "is for a new --token"},
		{"", "--lock --file " + broken + " ada", 1, "passwd:1: the hash is neither"},
		{"", "--delete --file " + broken + " ada", 1, `no entry for "ada"`},
	} {
		said := passwd(t, c.input, strings.Fields(c.args)...).exits(c.code).err.String()
		if wantIn(t, said, c.says); strings.Contains(said, "hunter2") {
			t.Errorf("a secret is shown: %s", said)
		}
	}
}

func TestCheckDoesNotShowAFaultyEntry(t *testing.T) {
	config := write(t, "service.xml", fmt.Sprintf(`<architecture><pack use="standard"/><services><service use="auth" passwd=%q/></services></architecture>`,
		write(t, "passwd", "ada:hunter2\n")))
	said := start(t, "check", config).exits(1).err.String()
	if wantIn(t, said, "passwd:1: "); strings.Contains(said, "hunter2") {
		t.Errorf("a secret is shown: %s", said)
	}
}

func TestCommandsSignInOverTLS(t *testing.T) {
	authority := certtest.Authority(t, "test")
	server, bob := authority.Issue(t, "server"), authority.Issue(t, "bob")
	ca, users, tokens := write(t, "ca.pem", authority.Cert), filepath.Join(t.TempDir(), "passwd"), filepath.Join(t.TempDir(), "tokens")
	passwd(t, "hunter2\n", "--file", users, "ada").exits(0)
	passwd(t, "", "--file", users, "--lock", "bob").exits(0)
	token := passwd(t, "", "--file", tokens, "--token", "--expires", "1d", "bob").exits(0).out.String()
	if kept, err := os.ReadFile(tokens); err != nil || strings.Contains(string(kept), strings.TrimSpace(token)) {
		t.Fatalf("the file keeps %s: %v", kept, err)
	}
	url := start(t, "serve", "--data", t.TempDir(), "--config", write(t, "service.xml", fmt.Sprintf(`<architecture><pack use="standard"/>
		<listen address="127.0.0.1:0" cert=%q clientCA=%q clientCert="optional"/>
		<services><service use="auth" passwd=%q tokens=%q required="true"/><service use="pulse"/></services></architecture>`,
		write(t, "server.pem", server.Cert+server.Key), ca, users, tokens))).err.await(t, `serving on (https://[0-9.:]+)`)
	pub := func(code int, args ...string) string {
		t.Helper()
		return start(t, append([]string{"pub", "--url", url, "a=1"}, args...)...).exits(code).err.String()
	}

	wantIn(t, pub(1), "name the authority to trust with --ca")
	wantIn(t, pub(1, "--ca", ca), "not allowed to publish: it takes credentials")
	t.Setenv("ESPALIER_CA", ca)
	sub := subscribe(t, url, "--cert", write(t, "bob.pem", bob.Cert), "--key", write(t, "bob.key", bob.Key), "--count", "4")
	pub(0, "--user", "ada", "--password-file", write(t, "password", "\r\nhunter2\r\n \t\r\n"))
	pub(0, "--token-file", write(t, "token", token))
	wantIn(t, pub(1, "--user", "ada"), "the user or the password is wrong")

	t.Setenv("ESPALIER_PASSWORD", "hunter2")
	wantIn(t, pub(2), "needs --user")
	t.Setenv("ESPALIER_USER", "ada")
	pub(0)
	wantIn(t, run(t, "monitor", "--url", url, "--count", "1", "--exit-on-alert"), `{"pulse":`)
	t.Setenv("ESPALIER_TOKEN", "wrong")
	wantIn(t, pub(1), "the token is unknown")
	pub(0, "--user", "ada")
	sub.exits(0)
}
