package client_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func TestATargetKeepsItsCredentialsAndShowsNone(t *testing.T) {
	target, err := client.ParseTarget("name://user:secret@Orders/", func(_ context.Context, name string) (string, error) {
		return "https://" + name + ".example/events/", nil
	})
	ct.Must(t, err)
	ct.Equal(t, target.String(), "name://Orders")
	at, err := target.Locate(t.Context(), "/healthz")
	ct.Must(t, err)
	ct.Equal(t, at.String(), "https://user:secret@Orders.example/events/healthz")
}

func TestNamesThatCannotBeDialled(t *testing.T) {
	circular := func(_ context.Context, name string) (string, error) { return "name://" + name, nil }
	for url, want := range map[string]string{"name://": "must be like", "name://a:80": "no port", "name://a/b": "no path", "name://a": `no http or https URL for "a"`} {
		_, err := client.Dial(t.Context(), url, client.Options{Resolve: circular})
		ct.Says(t, err.Error(), want)
	}
	_, err := client.Dial(t.Context(), "name://a", client.Options{})
	ct.Refused(t, err, core.CodeBadValue, "needs a resolver")
}

func TestDiallingATLSPortInTheClearSaysWhatToWrite(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	_, err := client.Dial(t.Context(), "http://"+server.Listener.Addr().String(), client.Options{})
	ct.Refused(t, err, core.CodeUnavailable, "must begin with https://")
}

func TestEachConnectionLooksTheNameUpAgain(t *testing.T) {
	first, second := servetest.Start(t, servetest.Plan()), servetest.Start(t, servetest.Plan())
	var lookups atomic.Int32
	conn, err := client.Dial(t.Context(), "name://BROKER", client.Options{Resolve: func(context.Context, string) (string, error) {
		switch lookups.Add(1) {
		case 1:
			return first.URL, nil
		case 2:
			return "", core.Errorf(core.CodeUnavailable, "nobody yet")
		}
		return second.URL, nil
	}})
	ct.Must(t, err)
	defer conn.Close()
	_, err = conn.Subscribe(t.Context(), servetest.All)
	ct.Must(t, err)
	ct.Must(t, first.Close(t.Context()))
	second.AwaitSubscriptions(t, 1)
}
