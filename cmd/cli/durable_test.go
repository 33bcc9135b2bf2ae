package cli_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/cmd/cli"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

func TestSubWithAQueueLosesNothingBetweenRunsOrAcrossARestart(t *testing.T) {
	for name, selection := range map[string][]string{
		"topic":      {"--topic", "/orders"},
		"conditions": {"--topic", "/orders", "n>0"},
		"file":       {write(t, "s.xml", `<topic>/orders</topic>`)},
	} {
		t.Run(name, func(t *testing.T) {
			data := t.TempDir()
			server := start(t, "serve", "--data", data, "--listen", "127.0.0.1:0")
			url := server.url()
			publish := func(ids ...string) {
				events := `{"@topic":"/other","n":1}`
				for _, id := range ids {
					events += `{"@topic":"/orders","n":1,"@id":"` + id + `"}`
				}
				run(t, "pub", "--url", url, write(t, "e.json", events))
			}
			first := subscribe(t, url, append([]string{"--queue", "q", "--count", "2"}, selection...)...)
			publish("1", "2", "3")
			ct.Equal(t, idsIn(t, first.exits(0).out.String()), "1 2")
			var messages strings.Builder
			ct.Equal(t, cli.Run(t.Context(), []string{"sub", "--url", url, "--queue", "q", "--format", "text"}, cli.Streams{Out: fullDisk{}, Err: &messages}), 1)

			second := subscribe(t, url, "--queue", "q", "--count", "2")
			second.out.await(t, `"3"`)
			wantIn(t, start(t, "sub", "--url", url, "--queue", "q").exits(1).err.String(), "has a consumer already")
			server.interrupt()
			server.exits(0)
			start(t, "serve", "--data", data, "--listen", strings.TrimPrefix(url, "http://")).url()
			publish("4", "5")
			ct.Equal(t, idsIn(t, second.exits(0).out.String()), "3 4")
			ct.Equal(t, idsIn(t, run(t, append([]string{"sub", "--url", url, "--queue", "q", "--count", "1"}, selection...)...)), "5")
		})
	}
}

func registerAll(t *testing.T, url, name string) {
	c, err := espalier.Dial(t.Context(), url)
	ct.Must(t, err)
	defer c.Close()
	_, err = c.Register(t.Context(), name, dt.Pulled(`<filter/>`, ""), 0)
	ct.Must(t, err)
}

func TestSubReadsANamedSubscriptionOrElseMakesTheQueue(t *testing.T) {
	url := serve(t)
	registerAll(t, url, "all")
	fresh := subscribe(t, url, "--queue", "fresh", "--count", "1")
	run(t, "pub", "--url", url, "--to", "fresh", "@id=direct")
	run(t, "pub", "--url", url, "@id=public")
	ct.Equal(t, idsIn(t, fresh.exits(0).out.String()+run(t, "sub", "--url", url, "--queue", "all", "--count", "1")), "direct public")
}

type noQueues struct{}

func (noQueues) Authorize(_ core.Principal, what core.Access) error {
	if strings.HasPrefix(what.Name, "queue/") {
		return errors.New("queues are for others")
	}
	return nil
}

func TestSubReadsANamedSubscriptionThoughItMayHaveNoQueue(t *testing.T) {
	guard := core.Service{Name: "guard", New: func(*core.Setup) (any, error) { return noQueues{}, nil }}
	url := surroundings{extra: []core.Component{guard}}.start(t, "serve", "--listen", "127.0.0.1:0").url()
	registerAll(t, url, "all")
	run(t, "pub", "--url", url, "@id=1")
	ct.Equal(t, idsIn(t, run(t, "sub", "--url", url, "--queue", "all", "--count", "1")), "1")
	wantIn(t, start(t, "sub", "--url", url, "--queue", "other").exits(1).err.String(), "queues are for others")
}

func TestAConfigurationThatSelectsPullGetsTheDataDirectory(t *testing.T) {
	legacy := strings.Replace(string(sharedtest.Read(t, "original/configurations/nativeCBCoreConfiguration.xml")), "push.PushPlugin", "pull.PullPlugin", 1)
	for _, document := range []string{legacy, `<architecture><dispatcher use="content"/><subscription><plugin use="filter"/></subscription>` + dt.Pull + `</architecture>`} {
		data := t.TempDir()
		registerAll(t, serve(t, "--data", data, "--config", write(t, "service.xml", document)), "a")
		_, err := os.Stat(filepath.Join(data, "store"))
		ct.Must(t, err)
	}
}

func TestABackupGoesThroughPipesAndABadOneReplacesNothing(t *testing.T) {
	url, folder := serve(t), t.TempDir()
	registerAll(t, url, "a")
	run(t, "pub", "--url", url, "@id=kept")
	whole, data := run(t, "backup", "--url", url, "-"), filepath.Join(folder, "data")

	for _, bad := range []string{"", "<architecture/>", whole[:len(whole)-9], strings.Replace(whole, "kept", "kepT", 1)} {
		wantIn(t, surroundings{in: strings.NewReader(bad)}.start(t, "restore", "--data", data, "-").exits(1).err.String(), "cannot restore", "backup")
	}
	surroundings{in: strings.NewReader(whole)}.start(t, "restore", "--data", data, "-").exits(0)
	ct.Equal(t, idsIn(t, run(t, "sub", "--url", serve(t, "--data", data), "--queue", "a", "--count", "1")), "kept")

	cutShort := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(whole[:len(whole)-9])) }))
	defer cutShort.Close()
	older := write(t, "monday.backup", "older")
	wantIn(t, start(t, "backup", "--url", cutShort.URL, older).exits(1).err.String(), "no backup was saved")
	left, err := os.ReadDir(filepath.Dir(older))
	ct.Must(t, err)
	ct.Equal(t, len(left), 1)
	ct.Equal(t, readFile(t, older), "older")
	wantIn(t, start(t, "backup", "--url", url, folder).exits(1).err.String(), "not a regular file")
	wantIn(t, start(t, "salvage", "--data", filepath.Join(folder, "none")).exits(1).err.String(), "none")
}
