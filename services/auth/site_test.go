package auth_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	. "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/parser"
)

// site is the standard pack with the auth service, on loopback. Its user "" is anonymous.
type site struct {
	servetest.Service
	folder
	t     *testing.T
	clock *coretest.Clock
	log   *Log
}

func startSite(t *testing.T, perms, params string, extra ...core.Component) *site {
	s := &site{folder: newFolder(t, perms), t: t, clock: coretest.NewClock(startOfRig), log: new(Log)}
	known, err := standard.Registry(extra...)
	Must(t, err)
	services := fmt.Sprintf(`<service use="store" dir=%q/>`, s.path("data")) + s.service(params)
	for _, c := range extra {
		services += fmt.Sprintf(`<service use=%q/>`, c.Declaration().Name)
	}
	running, err := config.Start(t.Context(), s.path("site.xml"),
		[]byte(`<architecture><listen address="127.0.0.1:0"/><services>`+services+`</services><pack use="standard"/></architecture>`),
		known, config.Options{Clock: s.clock, Logger: slog.New(slog.NewTextHandler(s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	Must(t, err)
	s.Service = servetest.Of(t, running.Broker())
	return s
}

type reply struct {
	status int
	header http.Header
	body   string
}

func drained(t *testing.T, response *http.Response) reply {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	Must(t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

// open makes a request such as "GET /healthz", with the user's password.
func (s *site) open(user, line, body string, headers ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(servetest.Context(s.t), method, s.URL+path, strings.NewReader(body))
	Must(s.t, err)
	if request.Close = true; user != "" {
		request.SetBasicAuth(user, passwordOf(user))
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	Must(s.t, err)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func (s *site) do(user, line, body string, headers ...string) reply {
	s.t.Helper()
	return drained(s.t, s.open(user, line, body, headers...)) //nolint:bodyclose // drained does
}

func (s *site) must(user, line, body string) string {
	s.t.Helper()
	r := s.do(user, line, body)
	if r.status/100 != 2 {
		s.t.Fatalf("%q: %s: %d %s", user, line, r.status, r.body)
	}
	return r.body
}

// refuses wants a 401 with a challenge for the anonymous, and a 403 for a user.
func (s *site) refuses(user, line, body string) {
	s.t.Helper()
	response := s.open(user, line, body) //nolint:bodyclose // open sees to it
	want := map[bool]int{true: http.StatusUnauthorized, false: http.StatusForbidden}[user == ""]
	if challenge := response.Header.Get("WWW-Authenticate"); response.StatusCode != want || strings.HasPrefix(challenge, "Basic ") != (user == "") {
		s.t.Errorf("%q: %s %s: %s with the challenge %q, want %d", user, line, body, response.Status, challenge, want)
	}
}

// feed yields what a subscriber is sent, piece by piece.
type feed func() (string, error)

// until returns all up to a piece that has the mark.
func (f feed) until(t *testing.T, mark string) (all string) {
	t.Helper()
	for !strings.Contains(all, mark) {
		piece, err := f()
		if all += piece; err != nil {
			t.Fatalf("%v before %q, after:\n%s", err, mark, all)
		}
	}
	return all
}

func (s *site) stream(user, line, body string, headers ...string) (feed, error) {
	response := s.open(user, line, body, headers...)
	if response.StatusCode != http.StatusOK {
		return nil, refusalIn(drained(s.t, response).body)
	}
	lines := bufio.NewReader(response.Body)
	return func() (string, error) { return lines.ReadString('\n') }, nil
}

// refusalIn returns the error in a reply of JSON, if there is one.
func refusalIn(text string) error {
	var r struct{ Error *core.Error }
	if json.Unmarshal([]byte(text), &r) != nil || r.Error == nil {
		return nil
	}
	return r.Error
}

func (s *site) dial(user string) *espalier.Client {
	client, err := espalier.Dialer{Credentials: espalier.Credentials{User: user, Password: passwordOf(user)}}.Dial(servetest.Context(s.t), s.URL)
	Must(s.t, err)
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// protocol is one way to reach the service. Events are in XML, and a nil function is what it cannot do.
type protocol struct {
	publish   func(events string) error
	subscribe func(document string) (feed, error)
	send      func(tags string) (string, error)
}

// protocols signs the user in by another means on each.
func (s *site) protocols(user string) map[string]protocol {
	var token, signIn string
	if user != "" {
		token, signIn = "access_token="+tokenOf(user), "<authenticate "+withPassword(user, passwordOf(user))+"/>"
	}
	embedded := espalier.Attach(s.Broker)
	s.t.Cleanup(func() { _ = embedded.Close() })
	if user != "" {
		_, err := embedded.Send(s.t.Context(), signIn)
		Must(s.t, err)
	}
	return map[string]protocol{
		"HTTP": {
			publish:   func(events string) error { return refusalIn(s.do(user, "POST /v1/events", events).body) },
			subscribe: func(document string) (feed, error) { return s.stream(user, "POST /v1/subscribe", document) },
		},
		"server-sent events": {subscribe: func(document string) (feed, error) {
			return s.stream("", "GET /v1/subscribe?subscription="+url.QueryEscape(document)+"&"+token, "", "Accept", "text/event-stream")
		}},
		"messages": {
			publish:   func(events string) error { return refusalIn(s.do(user, "POST /v1/messages", events).body) },
			subscribe: func(document string) (feed, error) { return s.stream(user, "POST /v1/messages", document) },
			send: func(tags string) (string, error) {
				body := s.do("", "POST /v1/messages", "<protocol>"+signIn+tags+"</protocol>").body
				return body, refusalIn(body)
			},
		},
		"WebSocket": s.webSocket(token),
		"binary":    s.goClient(s.dial(user)),
		"embedded":  s.goClient(embedded),
	}
}

func (s *site) webSocket(query string) protocol {
	ask := func(verb, text string) (string, feed, error) {
		ctx := servetest.Context(s.t)
		conn, _, err := websocket.Dial(ctx, s.URL+"/v1/stream?"+query, nil) //nolint:bodyclose // the library does
		Must(s.t, err)
		s.t.Cleanup(func() { _ = conn.CloseNow() })
		request, _ := json.Marshal(map[string]string{verb: text})
		Must(s.t, conn.Write(ctx, websocket.MessageText, request))
		next := func() (string, error) {
			_, message, err := conn.Read(ctx)
			return string(message), err
		}
		answer, err := next()
		Must(s.t, err)
		return answer, next, refusalIn(answer)
	}
	return protocol{
		publish:   func(events string) error { _, _, err := ask("publish", events); return err },
		subscribe: func(document string) (feed, error) { _, next, err := ask("subscribe", document); return next, err },
		send: func(tags string) (string, error) {
			answer, _, err := ask("message", "<protocol>"+tags+"</protocol>")
			return answer, err
		},
	}
}

func (s *site) goClient(client *espalier.Client) protocol {
	ctx := servetest.Context(s.t)
	return protocol{
		publish: func(events string) error { _, err := client.Publish(ctx, Events(s.t, events)...); return err },
		subscribe: func(document string) (feed, error) {
			subscription, err := client.Subscribe(ctx, document)
			return func() (string, error) {
				n, err := subscription.Next(ctx)
				return string(parser.AppendNotificationJSON(nil, n)), err
			}, err
		},
		send: func(tags string) (string, error) {
			answer, err := client.Send(ctx, "<protocol>"+tags+"</protocol>")
			if err != nil {
				return "", err
			}
			return string(parser.AppendElement(nil, answer)), nil
		},
	}
}
