package main

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/internal/configtest"
)

func TestScanIsADispatcher(t *testing.T) { coretest.TestDispatcher(t, Scan) }

func TestTheKitAtWork(t *testing.T) {
	r := configtest.Start(t, `<pack use="kit"/><listen address="127.0.0.1:0"/>`, Kit, httpapi.Listen)
	listener, _ := core.Find[*httpapi.Listener](r.Broker())

	multiples := r.Subscribe(`<filter><multiple name="n" of="3"/></filter>`)
	r.Publish(`{"n":4} {"n":6,"card":"1234"} {"m":9}`)
	got := configtest.Received(t, multiples)
	configtest.Equal(t, len(got), 1)
	configtest.Equal(t, fmt.Sprint(got[0].Get("n"), got[0].Get("site"), got[0].Get("card")), "6 here absent")

	reply, err := http.Get(listener.URL() + "/tally")
	configtest.Must(t, err)
	defer reply.Body.Close()
	tally, err := io.ReadAll(reply.Body)
	configtest.Must(t, err)
	configtest.Equal(t, string(tally), "3\n")
}
