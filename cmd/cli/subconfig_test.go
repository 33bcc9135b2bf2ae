package cli_test

import (
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

func TestSubRunsAClientsConfiguration(t *testing.T) {
	url := serve(t)
	pairs := write(t, "pairs.xml", `<then><require>n</require><require>n</require></then>`)
	original := string(sharedtest.Read(t, "original/configurations/simpleClientConfiguration.xml"))
	configurations := []string{strings.Replace(original, ">localhost<", ">"+strings.TrimPrefix(url, "http://")+"<", 1)}
	for _, placement := range []string{"server", "split", "client"} {
		configurations = append(configurations, `<architecture><dispatcher use="remote" url="`+url+`" placement="`+placement+`"/><pack use="standard"/></architecture>`)
	}
	var subscribers []*command
	for _, text := range configurations {
		c := start(t, "sub", "--config", write(t, "client.xml", text), "--count", "1", pairs)
		c.out.await(t, "ready")
		subscribers = append(subscribers, c)
	}
	run(t, "pub", "--url", url, "@id=a", "n=1")
	run(t, "pub", "--url", url, "@id=b", "n=2")
	for _, c := range subscribers {
		wantIn(t, c.exits(0).out.String(), `"@id":"a"`, `"@id":"b"`)
	}
}

func TestSubRefusesAConfigurationThatWouldMislead(t *testing.T) {
	alone := write(t, "alone.xml", `<architecture><pack use="standard"/></architecture>`)
	wantIn(t, start(t, "sub", "--config", alone).exits(1).err.String(), "alone.xml links to no service")
	wantIn(t, start(t, "sub", "--config", alone, "--url", "http://127.0.0.1:1").exits(2).err.String(), "--config or --url")
	wantIn(t, start(t, "sub", "--config", alone, "--queue", "q").exits(2).err.String(), "--config or --queue")
}
