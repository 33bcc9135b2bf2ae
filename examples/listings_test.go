package examples

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
	"github.com/espalier-pubsub/espalier/services/auth"
	"github.com/espalier-pubsub/espalier/services/discovery"
)

// This file has those of the manual's Go listings that are part of no program.

// The listing prints, so an example runs it.
func Example_firstQuote() {
	ctx := context.Background()
	broker, err := core.Start(ctx, core.Select(standard.Pack).Configure(httpapi.Listen, "address", "127.0.0.1:0"), core.Options{})
	if err != nil {
		panic(err)
	}
	defer broker.Close(ctx)
	listener, _ := core.Find[*httpapi.Listener](broker)
	if err := printFirstQuote(ctx, listener.URL()); err != nil {
		panic(err)
	}
	// Output: 101.5
}

func printFirstQuote(ctx context.Context, url string) error {
	client, err := espalier.Dial(ctx, url)
	if err != nil {
		return err
	}
	defer client.Close()

	dear, err := client.Subscribe(ctx, `<filter><GT name="price" value="100"/></filter>`)
	if err != nil {
		return err
	}
	quote := &core.Event{Fields: []core.Field{{Name: "price", Value: core.FloatValue(101.5)}}}
	if _, err := client.Publish(ctx, quote); err != nil {
		return err
	}
	for n, err := range dear.All(ctx) {
		if err != nil {
			return err
		}
		if n.Gap != 0 {
			log.Printf("lost %d: %s", n.Gap, n.Reason)
			continue
		}
		fmt.Println(n.Events[0].Get("price")) // 101.5
		break
	}
	return nil
}

func dialStandard(t *testing.T) (context.Context, *espalier.Client) {
	ctx, url := servetest.Context(t), servetest.Start(t, core.Select(standard.Pack)).URL
	client, err := espalier.Dialer{Logger: slog.Default(), Patience: time.Minute}.Dial(ctx, url)
	ct.Must(t, err)
	t.Cleanup(func() { ct.Must(t, client.Close()) })
	return ctx, client
}

func TestListingOfAMailbox(t *testing.T) {
	ctx, client := dialStandard(t)
	alarms, err := client.Register(ctx, "alarms", `<subscribe><require>alarm</require><notification><pull/></notification></subscribe>`, 0)
	ct.Must(t, err)
	_, err = client.Publish(ctx, ct.Events(t, `{"alarm":"smoke"}`)...)
	ct.Must(t, err)
	consumer, err := alarms.Consume(ctx)
	ct.Must(t, err)
	defer consumer.Close()
	for n, err := range consumer.All(ctx) {
		ct.Must(t, err)
		consumer.Ack(n.Cursor)
		ct.Must(t, consumer.Flush(ctx))
		break
	}
	registration, err := client.Registration(ctx, "alarms")
	ct.Must(t, err)
	ct.Equal(t, registration.Waiting, 0)
}

func consumeOrders(ctx context.Context, client *espalier.Client) (*espalier.Consumer, error) {
	if err := control.New(client).Subscribe(ctx, "billing", "orders"); err != nil {
		return nil, err
	}
	return client.Queue("billing").Consume(ctx)
}

func TestListingOfAQueue(t *testing.T) {
	ctx, client := dialStandard(t)
	consumer, err := consumeOrders(ctx, client)
	ct.Must(t, err)
	defer consumer.Close()
	_, err = client.Publish(ctx, ct.Events(t, `{"@id":"o1","@topic":"orders"}`)...)
	ct.Must(t, err)
	n, err := consumer.Next(ctx)
	ct.Must(t, err)
	ct.Equal(t, n.Events[0].ID, "o1")
}

// This one is only compiled, since it would send multicast.
func Example_dialByName() {
	ctx := context.Background()
	client, err := espalier.Dialer{Resolve: discovery.Resolve}.Dial(ctx, "name://BROKER")
	if err != nil {
		panic(err)
	}
	defer client.Close()
}

// directory has an account for each API key.
type directory map[string]struct {
	name   string
	groups []string
}

func (d directory) Authenticate(_ context.Context, c auth.Credentials) (core.Principal, error) {
	account, ok := d[c.Header.Get("X-Api-Key")]
	if !ok {
		return core.Principal{}, nil // not ours: try the files
	}
	return core.Principal{Name: account.name, Groups: account.groups}, nil
}

func TestListingOfAnAuthenticator(t *testing.T) {
	keys := core.Service{Name: "keys", New: func(*core.Setup) (any, error) { return directory{"k1": {name: "ada"}}, nil }}
	ctx, url := servetest.Context(t), servetest.Start(t, core.Select(standard.Pack, auth.Service, keys)).URL
	for key, want := range map[string]string{"k1": `<authenticated user="ada"/>`, "k2": "<anonymous/>"} {
		client, err := espalier.Dialer{Header: http.Header{"X-Api-Key": {key}}}.Dial(ctx, url)
		ct.Must(t, err)
		answer, err := client.Send(ctx, "<authenticate/>")
		ct.Must(t, err)
		ct.Says(t, string(parser.AppendElement(nil, answer)), want)
		ct.Must(t, client.Close())
	}
}
