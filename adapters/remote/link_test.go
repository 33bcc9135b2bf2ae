package remote_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/certtest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

func TestARestartOfTheServerIsAGapInEachPlacement(t *testing.T) {
	t.Parallel()
	for _, placement := range []string{"server", "split", "client"} {
		sv := serve(t, "")
		c := join(t, sv.entry(`placement="`+placement+`"`))
		s := subscribe(t, c.api, `<require>n</require>`)
		sv.Publish(numbered(1))
		expect(t, s, "1")
		sv.Close()
		c.AwaitMetric("link_up", 0)
		ct.Refused(t, c.TryPublish(numbered(2)), core.CodeUnavailable, "is down")
		provider, _ := core.Find[panel.Provider](c.Broker())
		sections, err := provider.Panels()[0].View(nil)
		ct.Must(t, err)
		ct.Says(t, fmt.Sprint(sections), "remote "+sv.address, "down")

		serveAt(t, `address="`+sv.address+`"`, withFeed)
		c.AwaitUp()
		c.Publish(numbered(3))
		expect(t, s, "gap 3")
		ct.Equal(t, c.Metric("link_connections_total"), 2)
	}
}

func TestWhatTheServerDropsForASlowClientIsAGap(t *testing.T) {
	t.Parallel()
	sv := serve(t, `<limits outbox="64KiB"/>`)
	stalled := make(chan struct{})
	resume := sync.OnceFunc(func() { close(stalled) })
	defer resume()
	c := join(t, sv.entry("")+`<inputFilters><filter use="stall"/></inputFilters>`, core.InputFilter{Name: "stall", New: func(*core.Setup) (core.Admit, error) {
		return func(_ *core.Tx, e *core.Event) (*core.Event, error) { <-stalled; return e, nil }, nil
	}})
	s := c.Subscribe(`<require>n</require>`)
	const count = 300
	published := make(chan error, 1)
	go func() {
		var err error
		for n := 0; n < count && err == nil; n++ {
			_, err = sv.Session.Publish(t.Context(), servetest.Numbered(n, 16<<10))
		}
		published <- err
	}()
	sv.RunUntil("the publisher to be let through", func() bool { return len(published) > 0 })
	ct.Must(t, <-published)
	resume()
	c.catchUp() // its mark does not fit at first
	next := int64(0)
	for n := linktest.Next(t, s); n.Gap == 0; n, next = linktest.Next(t, s), next+1 {
		got, _ := n.Events[0].Get("n").Int()
		ct.Equal(t, got, next)
	}
	c.Await("every event to be received or counted", func() bool { return c.Metric("link_received_total")+c.Metric("link_missed_total") == count })
}

func TestAFeedOrTapThatTheServerEndsIsMadeAgainBehindAGap(t *testing.T) {
	t.Parallel()
	sv := serve(t, "")
	c := join(t, sv.entry(""))
	s := c.Subscribe(`<require>n</require>`)
	for i := range 2 {
		sv.Await("a feed and a tap", func() bool { return len(sv.Broker().Subscriptions()) == 2 })
		sv.Broker().Subscriptions()[i].Close()
		linktest.Expect(t, s, "gap")
		c.AwaitMetric("link_up", 0)
		c.AwaitUp()
		sv.Publish(numbered(i))
		linktest.Expect(t, s, fmt.Sprint(i))
	}
}

func TestCredentialsTLSAndPermissions(t *testing.T) {
	t.Parallel()
	dir, authority := t.TempDir(), certtest.Authority(t, "authority")
	file := func(name, content string) string {
		ct.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return fmt.Sprintf(` %s=%q `, name, filepath.Join(dir, name))
	}
	hash, err := bcrypt.GenerateFromPassword([]byte("s3cret"), bcrypt.MinCost)
	ct.Must(t, err)
	identity := authority.Issue(t, "server")
	sv := serveAt(t, `address="127.0.0.1:0"`+file("cert", identity.Cert)+file("key", identity.Key), withFeed+`<services><service use="auth" required="true"`+
		file("passwd", fmt.Sprintf("ada:%s\neve:%[1]s\n", hash))+file("perms", "allowuser inherit route /kn/secret ada\n")+`/></services>`)
	entry, ca := `<dispatcher use="remote" url="https://`+sv.address+`" `, file("ca", authority.Cert)

	ada, eve := join(t, entry+ca+`user="ada" password="s3cret"/>`), join(t, entry+ca+`user="eve" password="s3cret"/>`)
	_, err = eve.TrySubscribe(`<topic>/secret</topic>`)
	ct.Refused(t, err, core.CodeUnavailable, "the server refused", `not allowed to subscribe to "/secret"`)
	hers, others := ada.Subscribe(`<filter/>`), eve.Subscribe(`<filter/>`)
	ada.Publish(`{"@id":"secret","@topic":"/secret"}{"@id":"open"}`)
	linktest.Expect(t, hers, "secret open")
	linktest.Expect(t, others, "open")

	shown := ada.Log.String() + string(ada.Configuration())
	for says, attributes := range map[string]string{
		"unknown authority": `user="ada" password="s3cret"`, "password": ca + `user="ada" password="s3cret, nearly"`, "token": ca + `token="s3cret"`,
	} {
		_, err := linktest.Try(t, entry+attributes+"/>", known...)
		ct.Refused(t, err, core.CodeUnavailable, sv.address, says)
		ct.Equal(t, strings.Count(err.Error(), "cannot connect"), 1)
		shown += err.Error()
	}
	ct.Equal(t, strings.Contains(shown, "s3cret"), false)
}

func TestATokenOrACertificateSaysWhoTheClientIs(t *testing.T) {
	t.Parallel()
	authority := certtest.Authority(t, "authority")
	file := func(name, content string) string {
		path := filepath.Join(t.TempDir(), name)
		ct.Must(t, os.WriteFile(path, []byte(content), 0o600))
		return fmt.Sprintf(` %s=%q `, name, path)
	}
	identity, eve := authority.Issue(t, "server"), authority.Issue(t, "eve")
	sv := serveAt(t, `address="127.0.0.1:0" clientCert="optional"`+file("cert", identity.Cert+identity.Key)+file("clientCA", authority.Cert),
		withFeed+`<services><service use="auth" required="true"`+file("passwd", "ada:*\neve:*\n")+
			file("tokens", fmt.Sprintf("ada:%x\n", sha256.Sum256([]byte("hers"))))+`/></services>`)
	sv.Session = sv.Broker().Session(core.Client{Principal: core.Self()})
	heard := sv.Subscribe(`<filter/>`)
	for user, credentials := range map[string]string{"ada": `token="hers"`, "eve": file("cert", eve.Cert) + file("key", eve.Key)} {
		c := join(t, `<dispatcher use="remote" url="https://`+sv.address+`" `+file("ca", authority.Cert)+credentials+`/>`)
		own := c.Subscribe(`<filter/>`)
		c.Publish(`{"@id":"` + user + `"}`)
		linktest.Expect(t, own, user)
		ct.Equal(t, linktest.NextEvent(t, heard).Origin().Principal.Name, user)
	}
}

func TestBadConfigurations(t *testing.T) {
	t.Parallel()
	for body, says := range map[string]string{
		`<dispatcher use="remote" url="nats://127.0.0.1"/>`:                "one of http, https",
		`<dispatcher use="remote" url="127.0.0.1" ca="ca.pem"/>`:           "in the clear",
		`<dispatcher use="remote" url="127.0.0.1" user="a" token="t"/>`:    "not both",
		`<dispatcher use="remote" url="127.0.0.1" placement="elsewhere"/>`: "elsewhere",
		`<dispatcher use="remote" url="127.0.0.1" pushDown="false"/>`:      "pushDown",
		`<services><service use="pollClient"/></services>`:                 "dispatcher:remote",
		strings.Repeat(`<dispatcher use="remote" url="127.0.0.1:1"/>`, 2):  "twice",
	} {
		ct.Says(t, fmt.Sprint(ct.Check(t, body, known...)), "test.xml:2:", says)
	}
}
