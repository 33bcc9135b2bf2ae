package accessfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/espalier-pubsub/espalier/core"
	. "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/auth/internal/accessfile"
)

const foobar = "aa9TsAg8bf3eo" // what the Event Router's passgen printed for that password

var readers = map[string]func(content string) (any, error){
	"passwd": func(c string) (any, error) { return accessfile.ReadPasswd("passwd", []byte(c)) },
	"group":  func(c string) (any, error) { return accessfile.ReadGroups("group", []byte(c)) },
	"perms":  func(c string) (any, error) { return accessfile.ReadPerms("perms", []byte(c)) },
	"tokens": func(c string) (any, error) { return accessfile.ReadTokens("tokens", []byte(c)) },
}

var samples = map[string]string{
	"passwd": "# users\nsteve:" + foobar + ":::::\nguest:\nfeed:*\nzoë:!  # left\n",
	"group":  "eng:::steve, zoë\nempty:::\nunix:x:100:feed\n",
	"perms":  "allowuser inherit GET /kn steve\ndenygroup noinherit notify /kn/a%20b/ eng\nallowuser route /kn/x *\n",
	"tokens": "feed:" + strings.Repeat("0a", 32) + ":2030-01-31T12:00:00Z\n",
}

func TestPasswords(t *testing.T) {
	modern, err := accessfile.HashPassword("pässword:1")
	Must(t, err)
	apache := strings.Replace(string(modern), "$2a$", "$2y$", 1) // as htpasswd -B writes it
	users, err := accessfile.ReadPasswd("passwd", []byte(samples["passwd"]+"ada:"+string(modern)+"\nbob:"+apache))
	Must(t, err)
	for _, c := range []struct {
		user, password string
		right          bool
	}{
		{"steve", "foobar", true}, {"steve", "foobaz", false}, {"steve", "", false}, {"steve", foobar, false},
		{"guest", "", true}, {"feed", "", false}, {"zoë", "!", false},
		{"ada", "pässword:1", true}, {"ada", "pässword:2", false}, {"bob", "pässword:1", true},
	} {
		if hash, listed := users[c.user]; !listed || hash.Matches(c.password) != c.right {
			t.Errorf("%s with %q: want %v", c.user, c.password, c.right)
		}
	}
	for _, password := range []string{"", strings.Repeat("x", 73)} {
		_, err = accessfile.HashPassword(password)
		Refused(t, err, core.CodeBadValue, "1 to 72 bytes")
	}
}

func TestRules(t *testing.T) {
	rules, err := accessfile.ReadPerms("perms", []byte(samples["perms"]+"DenGroup INHERIT post /kn/a/../b eng,ops\nallowuser action:Register / ada"))
	Must(t, err)
	Equal(t, fmt.Sprint(rules), "[{false false true GET /kn [steve] perms:1} {true true false notify /kn/a b [eng] perms:2} "+
		"{false false true route /kn/x [*] perms:3} {true true true POST /kn/b [eng ops] perms:4} {false false true action:register / [ada] perms:5}]")
}

func TestFilesReadTheSameHoweverTheyAreSaved(t *testing.T) {
	for name, read := range readers {
		sample := samples[name]
		want, err := read(sample)
		Must(t, err)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
		Must(t, err)
		for _, saved := range []string{"\ufeff" + sample, wide, strings.TrimSpace(sample), strings.ReplaceAll(sample, "\n", "\r\n"),
			strings.ReplaceAll(sample, "\n", "\r"), strings.ReplaceAll(sample, "\n", " \t\n  ")} {
			if got, err := read(saved); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s saved as %q: %v, %v", name, saved, got, err)
			}
		}
	}
}

func TestAFaultNamesItsLineAndNoSecret(t *testing.T) {
	for _, c := range [][3]string{
		{"passwd", "hunter2", "a user, a colon and a hash"},
		{"passwd", "ada:hunter2", "neither bcrypt nor DES"},
		{"passwd", "ada:$apr1$hunter2$abc", "neither bcrypt nor DES"},
		{"passwd", "ada:$2a$31$hunter2" + strings.Repeat(".", 46), "from 4 to 15"},
		{"passwd", "steve:hunter2", `"steve" has an entry already`},
		{"passwd", ":hunter2", "cannot be empty"},
		{"passwd", "a\x00:\x00hunter2", "UTF-16"},
		{"perms", "denyuser GET /kn “bob”", "quotation marks"},
		{"perms", "denyuser GET /kn 'bob'", "quotation marks"},
		{"perms", "denyuser GET /kn/pay\u00adroll bob", "invisible"},
		{"perms", `denyuser GET /kn\payroll bob`, "backslash"},
		{"group", "banned:::ada;bob", "semicolon"},
		{"passwd", "zo\xeb:hunter2", "not in UTF-8"},
		{"group", "ada:hunter2", "three colons"},
		{"group", "ada:hunter2:::::", "three colons"},
		{"group", "all:::*", "cannot be empty or *"},
		{"perms", "ada:hunter2", "begins with one of allowuser"},
		{"perms", "allowuser inherit notfy /kn ada", `the method "notfy"`},
		{"perms", "allowuser inherit notify /kn", "a method, a URL and a name"},
		{"perms", "allowuser inherit notify /kn ,", "names nobody"},
		{"perms", "denyuser inherit notify /kn/a/* ada", "no wildcards"},
		{"perms", "denyuser inherit notify kn ada", "begins with /"},
		{"perms", "denyuser inherit notify /kn/5% ada", "%25"},
		{"perms", "denyuser inherit notify /kn/a\u200b ada", "invisible"},
		{"tokens", "ada:hunter2", "SHA-256"},
		{"tokens", "ada:" + strings.Repeat("0b", 32) + ":hunter2", "the expiry"},
		{"tokens", "ada:" + strings.Repeat("0a", 32), "has an entry already"},
	} {
		name, sample := c[0], samples[c[0]]
		_, err := readers[name](sample + c[1])
		Refused(t, err, accessfile.CodeBadEntry, fmt.Sprintf("%s:%d: ", name, strings.Count(sample, "\n")+1), c[2])
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error shows the secret: %v", err)
		}
	}
}

func TestEditing(t *testing.T) {
	dir := t.TempDir()
	passwd, tokens := filepath.Join(dir, "passwd"), filepath.Join(dir, "tokens")
	Must(t, os.WriteFile(passwd, []byte(samples["passwd"]), 0o640))
	Must(t, accessfile.SetPassword(passwd, "steve", accessfile.Locked))
	Must(t, accessfile.SetPassword(passwd, "zoë", foobar))
	Must(t, accessfile.SetPassword(passwd, "ada", foobar))
	Must(t, accessfile.RemoveUser(passwd, "guest"))

	token, entry := accessfile.NewToken("ada", time.Unix(2e9, 0))
	Refused(t, accessfile.RemoveUser(passwd, "guest"), core.CodeNotFound, `"guest"`)
	Refused(t, accessfile.AddToken(passwd, entry), accessfile.CodeBadEntry, "passwd:2")
	if accessfile.SetPassword(passwd, "eve:\nroot", foobar) == nil {
		t.Error("a name made entries of its own")
	}
	Must(t, os.WriteFile(passwd+".new", nil, 0o600))
	Refused(t, accessfile.RemoveUser(passwd, "ada"), core.CodeConflict, "another program")

	Must(t, accessfile.AddToken(tokens, entry))
	for path, want := range map[string]string{
		passwd: "-rw-r----- # users\nsteve:*:::::\nfeed:*\nzoë:" + foobar + "  # left\nada:" + foobar + "\n",
		tokens: fmt.Sprintf("-rw------- ada:%x:2033-05-18T03:33:20Z\n", accessfile.DigestOf(token)),
	} {
		content, err := os.ReadFile(path)
		Must(t, err)
		info, err := os.Stat(path)
		Must(t, err)
		Equal(t, fmt.Sprintf("%s %s", info.Mode(), content), want)
	}
}

func FuzzReaders(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, content string) {
		for name, read := range readers {
			got, err := read(content)
			for _, problem := range core.Problems(err) {
				if problem.File != name {
					t.Errorf("a problem has no place: %v", problem)
				}
			}
			if users, ok := got.(map[string]accessfile.Hash); ok && err == nil {
				for user, hash := range users {
					Must(t, accessfile.CheckName(user))
					again, err := accessfile.ReadPasswd("", []byte(user+":"+string(hash)))
					if err != nil || !reflect.DeepEqual(again, map[string]accessfile.Hash{user: hash}) {
						t.Errorf("%q does not survive being written: %v", user, err)
					}
				}
			}
			if rules, ok := got.([]accessfile.Rule); ok && err == nil {
				for _, rule := range rules {
					if !strings.HasPrefix(rule.URL, "/") || strings.Contains(rule.URL+"/", "/../") || len(rule.Names) == 0 {
						t.Errorf("accepted %v", rule)
					}
				}
			}
		}
	})
}
