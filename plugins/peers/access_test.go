package peers_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"golang.org/x/crypto/bcrypt"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/certtest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/peers"
	"github.com/espalier-pubsub/espalier/services/allow"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/store"
)

func write(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	ct.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// guarded gives a site the users ada, bob and eve, each with the password "secret" and a token.
func guarded(perms string) func(*site) {
	return func(s *site) {
		hash, _ := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
		var passwd, tokens string
		for _, user := range []string{"ada", "bob", "eve"} {
			passwd += fmt.Sprintf("%s:%s\n", user, hash)
			tokens += fmt.Sprintf("%s:%x\n", user, sha256.Sum256([]byte("token-of-"+user)))
		}
		s.body = fmt.Sprintf(`<services><service use="auth" required="true" passwd=%q tokens=%q perms=%q/></services>`,
			write(s.t, passwd), write(s.t, tokens), write(s.t, perms))
	}
}

const (
	mayPeer   = "allowuser inherit administer /v1/peers ada,bob\n"
	adaMayNot = "denyuser inherit route /kn/unread ada\ndenyuser inherit notify /kn/unwritten ada\n"
)

func TestNoWayInOverALinkWhicheverEndDialled(t *testing.T) {
	t.Parallel()
	for name, join := range map[string]func(home, peer *site){
		"accepted": func(home, peer *site) { peer.dial(home, `user="ada" password="secret"`) },
		"dialled":  func(home, peer *site) { home.dial(peer, `principal="ada"`) },
	} {
		t.Run(name, func(t *testing.T) {
			home, peer := newSite(t, guarded(mayPeer+adaMayNot)), newSite(t)
			atHome, atPeer := home.subscribe(servetest.All), peer.subscribe(servetest.All)
			join(home, peer)
			home.ready(1, 1)
			peer.ready(1, 1)
			home.publish("/unread:1", "/open/../unread:2", "/unwritten:3")
			expect(t, atPeer, "3")
			peer.publish("/unwritten:4", "/open/../unwritten:5", "/unread:6")
			expect(t, atHome, "1 2 3 6")
			home.await("peers_waiting", 0)
			ct.Equal(t, peer.metric("peers_received_total"), 1)
		})
	}
}

func TestNoWayInThroughARelay(t *testing.T) {
	t.Parallel()
	relay, ada, bob := newSite(t, guarded(mayPeer+adaMayNot)), newSite(t), newSite(t)
	atAda, atBob := ada.subscribe(servetest.All), bob.subscribe(servetest.All)
	ada.dial(relay, `token="token-of-ada"`)
	bob.dial(relay, `token="token-of-bob"`)
	ada.ready(2, 1)
	bob.ready(2, 1)
	bob.publish("/unread:1", "/unwritten:2")
	expect(t, atAda, "2")
	ada.publish("/unwritten:3", "/unread:4")
	expect(t, atBob, "1 2 4")
}

func TestOnlyThoseWhoArePermittedBecomeOrStayPeers(t *testing.T) {
	t.Parallel()
	home := newSite(t, guarded(mayPeer))
	for credentials, refusal := range map[string]string{
		``:                             "it takes credentials",
		`user="eve" password="secret"`: "not allowed to administer",
		`user="ada" password="guess"`:  "wrong",
	} {
		stranger := newSite(t)
		stranger.dial(home, credentials)
		stranger.awaitLog(refusal)
		ct.Equal(t, stranger.metric("peers_known")+home.metric("peers_known"), 0)
		ct.Equal(t, strings.Contains(stranger.log.String(), "secret"), false)
		stranger.stop()
	}

	ada := newSite(t, func(s *site) { s.service = `timeout="1s"` })
	ada.dial(home, `user="ada" password="secret"`)
	ada.await("peer_link_up", 1)
	guarded("allowuser inherit administer /v1/peers bob\n")(home)
	home.reload()
	home.await("peers_links", 0)
}

func TestWithoutAuthALinkThroughAProxyLastsOnlyWhileItsAddressIsAllowed(t *testing.T) {
	t.Parallel()
	home := newSite(t, having("", allow.Allow))
	home.dial(newSite(t)) // which names the proxy's machine, but not those behind it
	home.await("peers_links", 1)
	link := func() (*websocket.Conn, *http.Response, error) {
		return websocket.Dial(t.Context(), "ws://"+*home.address.Load()+"/v1/peers", &websocket.DialOptions{
			Subprotocols: []string{"espalier-peers.1"}, HTTPHeader: http.Header{"X-Forwarded-For": {"192.0.2.9"}},
		})
	}
	_, response, _ := link() //nolint:bodyclose // the library does
	ct.Equal(t, response.StatusCode, http.StatusForbidden)

	home.body = `<allow admin="127.0.0.1"/>`
	home.reload()
	socket, _, err := link() //nolint:bodyclose // the library does
	ct.Must(t, err)
	defer func() { _ = socket.CloseNow() }()
	ct.Must(t, socket.Write(t.Context(), websocket.MessageBinary, []byte(`{"hello":{"node":"0123456789abcdef","timeout":100000000}}`)))
	home.await("peers_links", 2)
	home.body = ""
	home.reload()
	home.awaitLog("may not link as a peer")
	home.await("peers_links", 1)
}

func TestALinkOverTLSKnowsThePeerByItsCertificate(t *testing.T) {
	t.Parallel()
	authority := certtest.Authority(t, "ours")
	server, client, ca := authority.Issue(t, "home"), authority.Issue(t, "ada"), write(t, authority.Cert)
	home := newSite(t, guarded(mayPeer), func(s *site) {
		s.listen = fmt.Sprintf(`cert=%q key=%q clientCA=%q`, write(t, server.Cert), write(t, server.Key), ca)
	})
	doubter, peer := newSite(t), newSite(t)
	doubter.dial(home)
	doubter.awaitLog("unknown authority")
	doubter.stop()

	inbox := home.subscribe(on("/t"))
	peer.dial(home, fmt.Sprintf(`ca=%q cert=%q key=%q`, ca, write(t, client.Cert), write(t, client.Key)))
	peer.ready(1, 1)
	peer.publish("/t:1")
	n, err := inbox.Next(servetest.Context(t))
	ct.Must(t, err)
	ct.Equal(t, n.Events[0].Origin().Principal.Name, "ada")
}

func TestFaultyParametersAreRefusedWithoutTheirSecrets(t *testing.T) {
	for parameters, says := range map[string]string{
		`url="ftp://ada:secret@127.0.0.1"`:                              "must be like http://",
		`url="http://127.0.0.1:1" password="secret"`:                    "needs a user",
		`url="http://127.0.0.1:1" ca="ca.pem"`:                          "in the clear",
		`url="http://127.0.0.1:1" principal="` + core.Self().Name + `"`: "own name",
	} {
		err := ct.Check(t, `<services><service use="store"/><service use="peer" `+parameters+`/></services>`, peers.Peer, store.Memory)
		ct.Refused(t, err, core.CodeBadValue, says, "test.xml:2:")
		ct.Equal(t, strings.Contains(err.Error(), "secret"), false)
	}
}

func TestAMalformedFrameEndsOnlyItsLink(t *testing.T) {
	t.Parallel()
	const hello = `{"hello":{"node":"0123456789abcdef","timeout":1000000000}}`
	for says, frames := range map[string][]string{
		"does not speak":      {`{}`},
		"frame is malformed":  {hello, `[`},
		"cut short":           {hello, "{}\n\x05ab"},
		"points outside":      {hello, `{"parts":[{"epoch":"x","through":1,"entries":[{"at":1,"e":1}]}]}`},
		"id is malformed":     {hello, `{"advert":{"node":"../x"}}`},
		"filter is malformed": {hello, `{"advert":{"node":"0123456789abcdef","interest":["/w=="]}}`},
	} {
		home := newSite(t)
		socket, _, err := websocket.Dial(t.Context(), "ws://"+*home.address.Load()+"/v1/peers", &websocket.DialOptions{Subprotocols: []string{"espalier-peers.1"}}) //nolint:bodyclose // the library does
		ct.Must(t, err)
		for _, frame := range frames {
			ct.Must(t, socket.Write(context.Background(), websocket.MessageBinary, []byte(frame)))
		}
		home.awaitLog(says)
		_ = socket.CloseNow()
		ct.Equal(t, home.metric("peers_known")+home.metric("peers_links"), 0)
	}
}

func TestLinksAndPeersAreShown(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t, func(s *site) { s.service = `name="south"` })
	shown := func(s *site) (text string) {
		for _, provider := range core.FindAll[panel.Provider](s.Broker()) {
			for _, p := range provider.Panels() {
				if p.Name == "links" {
					sections, err := p.View(nil)
					ct.Must(t, err)
					text += fmt.Sprint(sections)
				}
			}
		}
		return text
	}
	ct.Equal(t, shown(a), "")
	link := a.dial(b)
	a.dial(a)
	a.ready(1, 0)
	a.awaitLog("this service itself")
	servetest.Await(t, "the fault", func() bool { return strings.Contains(shown(a), "this service itself") })
	ct.Says(t, shown(a), "http://"+link.Addr().String()+" named south", "{up", "{down", "{reachable")
	ct.Says(t, shown(b), "accepted", "This service is south")

	answer, err := a.session().Send(t.Context(), core.NewElement("protocol").Add(core.NewElement("peers")))
	ct.Must(t, err)
	name, _ := answer.Children[0].Child("peer").Attr("name")
	ct.Equal(t, name, "south")

	response, err := http.Get("http://" + *a.address.Load() + "/v1/peers")
	ct.Must(t, err)
	defer response.Body.Close()
	ct.Equal(t, response.StatusCode, http.StatusUpgradeRequired)
}
