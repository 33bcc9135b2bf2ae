package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
)

func TestScanIsADispatcher(t *testing.T) { coretest.TestDispatcher(t, Scan) }

func TestTheKitAtWork(t *testing.T) {
	r := configtest.Start(t, `<pack use="kit"/><listen address="127.0.0.1:0"/>`, Kit, httpapi.Listen)
	listener, _ := core.Find[*httpapi.Listener](r.Broker())
	request := func(method, path, contentType, body string) string {
		req, err := http.NewRequestWithContext(t.Context(), method, "http://"+listener.Addr().String()+path, strings.NewReader(body))
		configtest.Must(t, err)
		req.Header.Set("Content-Type", contentType)
		reply, err := http.DefaultClient.Do(req)
		configtest.Must(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		configtest.Must(t, err)
		return strings.TrimSpace(string(text))
	}

	sampled := r.Subscribe(`<subscribe><filter><multiple name="n" of="3"/></filter><notification><sample every="2"/></notification></subscribe>`)
	r.Publish(`{"n":3} {"n":4} {"n":6,"card":"1234"} {"n":9}`)
	got := configtest.Received(t, sampled)
	configtest.Equal(t, len(got), 1)
	configtest.Equal(t, fmt.Sprint(got[0].Get("n"), got[0].Get("site"), got[0].Get("card")), "6 here absent")

	logged := r.Subscribe(`<filter><SS name="line" value="disk"/></filter>`)
	configtest.Equal(t, request("POST", "/v1/events", "text/x-log", "all is well\ndisk full\n"), `{"accepted":2}`)
	configtest.Equal(t, configtest.Received(t, logged)[0].Get("line").String(), "disk full")

	configtest.Equal(t, request("GET", "/tally", "", ""), "6")
	client := espalier.Attach(r.Broker())
	defer client.Close()
	answer, err := client.Send(t.Context(), `<tally/>`)
	configtest.Must(t, err)
	configtest.Equal(t, string(parser.AppendElement(nil, answer)), `<protocol><tally events="6"/></protocol>`)
}
