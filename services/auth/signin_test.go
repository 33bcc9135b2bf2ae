package auth_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	. "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/protocoltest"
	"github.com/espalier-pubsub/espalier/plugins/protocol/configuration"
	"github.com/espalier-pubsub/espalier/services/auth"
)

func TestTheAuthenticateMessage(t *testing.T) {
	f := newFolder(t, "")
	r := Start(t, `<protocol><plugin use="configuration"/></protocol><services>`+f.service(`required="true"`)+`</services>`, auth.Service, configuration.Configuration)
	asRoot := "<authenticate " + withPassword("root", passwordOf("root")) + "/>"
	for _, c := range []struct {
		tags string
		code core.Code
		says string
	}{
		{"<authenticate/>", "", "<anonymous/>"},
		{"<configuration/>", core.CodeUnauthenticated, "send <configuration>"},
		{`<authenticate user="root" password="x"/><configuration/>`, core.CodeUnauthenticated, "the user or the password is wrong"},
		{`<authenticate user="nobody" password="x"/>`, core.CodeUnauthenticated, "the user or the password is wrong"},
		{`<authenticate user=":self"/>`, core.CodeUnauthenticated, "the user or the password is wrong"},
		{`<authenticate token="x"/>`, core.CodeUnauthenticated, "unknown or has expired"},
		{`<authenticate password="x"/>`, core.CodeBadStructure, "either a user and a password, or a token"},
		{"<configuration/>" + asRoot, core.CodeBadStructure, "must be the first"},
		{asRoot + "<configuration/>", "", `<authenticated user="root"/><configuration>`},
		{`<authenticate token="token-of-root"/>`, "", `user="root"`},
		{`<authenticate token="token-of-ada"/>`, core.CodeConflict, `that of "root"`},
		{`<authenticate token="x"/>`, core.CodeUnauthenticated, ""},
		{"<authenticate/>", "", `user="root"`},
	} {
		answer, err := send(r.Session, c.tags)
		if c.code != "" {
			Refused(t, err, c.code, c.says)
		} else {
			Must(t, err)
			Says(t, answer, c.says)
		}
	}
	Equal(t, r.Metric("auth_refused_total"), 5)
}

const here, there = "192.0.2.1:1000", "192.0.2.2:1000"

func try(r *Rig, address, user, password string) core.Code {
	_, err := signIn(r, address, withPassword(user, password))
	return core.CodeOf(err)
}

func TestGuessingIsSlowedEvenWhenThePasswordIsRemembered(t *testing.T) {
	r := newFolder(t, "").start("")
	Equal(t, try(r, here, "ada", passwordOf("ada")), "")
	for range 50 { // one stale password is one guess
		Equal(t, try(r, here, "ada", "old"), core.CodeUnauthenticated)
	}
	for i := range 9 {
		Equal(t, try(r, here, "ada", fmt.Sprint(i)), core.CodeUnauthenticated)
	}
	_, err := signIn(r, "192.0.2.1:2000", withPassword("ada", passwordOf("ada")))
	Refused(t, err, core.CodeRateLimited, "too many wrong passwords")
	var passing interface{ RetryAfter() time.Duration }
	Equal(t, errors.As(err, &passing), true)

	_, err = signIn(r, here, `token="token-of-ada"`)
	Must(t, err)
	r.Clock.Advance(passing.RetryAfter())
	Equal(t, try(r, here, "ada", passwordOf("ada")), "")
}

func TestAStrangerGetsFewHashesComputed(t *testing.T) {
	f := newFolder(t, "")
	passwd := entry("ada", "right") + entry("bob", "right")
	for i := range 200 {
		passwd += fmt.Sprintf("u%d:aa9TsAg8bf3eo\n", i)
	}
	f.write("passwd", passwd)
	r := f.start("")
	Equal(t, try(r, "[2001:db8::1]:1", "ada", "right"), "")

	var checked atomic.Int64
	var flood sync.WaitGroup
	for i := range 200 {
		flood.Go(func() {
			if code := try(r, fmt.Sprintf("[2001:db8::%x]:1", i), fmt.Sprint("u", i), "wrong"); code == core.CodeUnauthenticated {
				checked.Add(1)
			} else if code != core.CodeRateLimited {
				t.Errorf("a guess was answered with %q", code)
			}
		})
	}
	flood.Wait()
	if n := checked.Load(); n < 20 || n > int64(20+runtime.GOMAXPROCS(0)) {
		t.Errorf("%d of 200 guesses were checked, want about 20", n)
	}
	// That network has no checks left, so ada can only have been remembered.
	Equal(t, try(r, "[2001:db8::1]:1", "bob", "right"), core.CodeRateLimited)
	Equal(t, try(r, "[2001:db8::1]:1", "ada", "right"), "")
	r.Clock.Advance(time.Minute)
	Equal(t, try(r, "[2001:db8::1]:1", "bob", "right"), "")
}

func TestManyClientsMayShowOnePasswordAtOnce(t *testing.T) {
	r := newFolder(t, "").start("")
	var clients sync.WaitGroup
	for range 500 {
		clients.Go(func() {
			if code := try(r, there, "ada", passwordOf("ada")); code != "" {
				t.Errorf("refused with %s", code)
			}
		})
	}
	clients.Wait()
}

type directory struct {
	answer atomic.Pointer[func() (core.Principal, error)]
}

func (d *directory) answers(who core.Principal, err error) {
	d.answer.Store(new(func() (core.Principal, error) { return who, err }))
}

func (d *directory) Authenticate(_ context.Context, c auth.Credentials) (core.Principal, error) {
	if c.Token != "badge" {
		return core.Principal{}, nil
	}
	return (*d.answer.Load())()
}

func serviceOf(name string, value any) core.Service {
	return core.Service{Name: name, New: func(*core.Setup) (any, error) { return value, nil }}
}

func TestAnOutsiderAuthenticates(t *testing.T) {
	d, grace := new(directory), core.Principal{Name: "grace", Groups: []string{"staff"}}
	d.answers(grace, nil)
	r := Start(t, `<services>`+newFolder(t, forStaff).service("")+`<service use="directory"/></services>`, auth.Service, serviceOf("directory", d))
	Equal(t, try(r, here, "ada", passwordOf("ada")), "")
	visitor, err := signIn(r, here, `token="badge"`)
	Must(t, err)
	s := visitor.Subscribe("<filter/>")
	r.Clock.Advance(time.Minute)
	Equal(t, reads(t, r, s), true)

	d.answers(core.Principal{}, core.Errorf(core.CodeUnavailable, "no answer about badge"))
	r.Clock.Advance(time.Minute)
	Equal(t, reads(t, r, s), true)
	_, err = signIn(r, here, `token="badge"`)
	Equal(t, err.Error(), "1:11: credentials cannot be checked now")

	d.answers(core.Principal{Name: "grace"}, nil)
	r.Clock.Advance(time.Minute)
	Refused(t, visitor.Session.Err(), core.CodeUnauthenticated, "no longer valid")

	for _, refuse := range []func(){func() { d.answers(core.Self(), nil) }, func() { d.answers(grace, errors.New("badge is stolen")) }} {
		refuse()
		_, err = signIn(r, here, `token="badge"`)
		Equal(t, err.Error(), "1:11: the credentials were not accepted")
	}
}

func TestAnOutsiderAuthorizes(t *testing.T) {
	f := newFolder(t, forStaff)
	warden := serviceOf("warden", protocoltest.Denies(func(who string, _ core.Access) bool { return who == "bob" }))
	r := Start(t, `<services>`+f.service("")+`<service use="warden"/></services>`, auth.Service, warden)
	Equal(t, allowed(t, r.Broker(), "read /secret"), "ada")

	Must(t, r.Change(fmt.Sprintf(`<services><service use="auth" passwd=%q authorize="false"/><service use="warden"/></services>`, f.path("passwd"))))
	Equal(t, allowed(t, r.Broker(), "administer all"), "- ada eve root")
	bob, err := signIn(r, here, withPassword("bob", passwordOf("bob")))
	Must(t, err)
	_, err = bob.Try(`{"a":1}`)
	Refused(t, err, core.CodeDenied)
}

func TestCredentialsPrintNoSecret(t *testing.T) {
	c := auth.Credentials{User: "ada", Password: "hunter2", Token: "hunter2"}
	var out strings.Builder
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "c", c)
	fmt.Fprintf(&out, "%v %+v %#v", c, &c, c)
	Equal(t, strings.Count(out.String(), "ada"), 4)
	Equal(t, strings.Contains(out.String(), "hunter2"), false)
}
