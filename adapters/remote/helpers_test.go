package remote_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/adapters/remote"
	"github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/notification/pull"
	"github.com/espalier-pubsub/espalier/plugins/protocol/feed"
	"github.com/espalier-pubsub/espalier/plugins/protocol/poll"
	"github.com/espalier-pubsub/espalier/plugins/subscription/xpath"
	"github.com/espalier-pubsub/espalier/services/auth"
)

var known = []core.Component{
	linktest.OperatorsPack, httpapi.Listen, feed.Feed, remote.Dispatcher, topic.Dispatcher, xpath.XPath, pull.Pull, poll.Poll, poll.Client, auth.Service,
}

const withFeed = `<subscription><plugin use="feed"/></subscription>`

// server is a node that listens.
type server struct {
	*linktest.Node
	address string
}

func serve(t *testing.T, body string, extra ...core.Component) server {
	return serveAt(t, `address="127.0.0.1:0"`, withFeed+body, extra...)
}

func serveAt(t *testing.T, listen, body string, extra ...core.Component) server {
	t.Helper()
	n := linktest.Start(t, `<listen `+listen+`/>`+body, append(extra, known...)...)
	return server{n, servetest.Of(t, n.Broker()).Address}
}

func (s server) entry(attributes string) string {
	return `<dispatcher use="remote" url="http://` + s.address + `" ` + attributes + `/>`
}

// client is a node whose dispatcher is remote, and the Go client of that node.
type client struct {
	*linktest.Node
	api *espalier.Client
}

func join(t *testing.T, body string, extra ...core.Component) client {
	t.Helper()
	n := linktest.Start(t, body, append(extra, known...)...)
	return client{n, espalier.Attach(n.Broker())}
}

// catchUp returns once the client has matched all that the server had for it.
func (c client) catchUp() { c.Publish(`{"@id":"fence"}`) }

func subscribe(t *testing.T, c *espalier.Client, document string) *espalier.Subscription {
	t.Helper()
	s, err := c.Subscribe(t.Context(), document)
	ct.Must(t, err)
	return s
}

// expect checks the next notifications, given with spaces between them and + between the ids of one.
func expect(t *testing.T, s *espalier.Subscription, want string) {
	t.Helper()
	var got []string
	for range strings.FieldsSeq(want) {
		n, err := s.Next(servetest.Context(t))
		ct.Must(t, err)
		if got = append(got, strings.Join(core.Match{Events: n.Events}.IDs(), "+")); n.Gap != 0 {
			got[len(got)-1] = "gap"
		}
	}
	ct.Equal(t, strings.Join(got, " "), want)
}

func send(t *testing.T, c *espalier.Client, message string) string {
	t.Helper()
	answers, err := c.Send(t.Context(), message)
	ct.Must(t, err)
	return string(parser.AppendElement(nil, answers))
}

func numbered(n int) string { return fmt.Sprintf(`{"@id":"%d","n":%[1]d}`, n) }
