package cli_test

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

func request(t *testing.T, method, url, body string, header ...string) (status int, reply string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(content)
}

func TestServeFlagsOverrideTheFileAndAnUpload(t *testing.T) {
	const document = `<architecture><pack use="standard"/>
	  <listen timeout="7s"><address>127.0.0.1:1</address></listen>
	  <services><service use="listen" address="127.0.0.1:2"/></services>
	</architecture>`
	url := serve(t, "--config", write(t, "service.xml", document), "--allow-origin", "https://app.example")
	for range 2 {
		_, running := request(t, "GET", url+"/v1/config", "")
		if wantIn(t, running, `<listen timeout="7s" address="127.0.0.1:0"/>`); strings.Contains(running, "127.0.0.1:2") {
			t.Errorf("a second listener is left in %s", running)
		}
		for origin, want := range map[string]int{"https://app.example": 200, "https://other.example": 403} {
			if status, reply := request(t, "POST", url+"/v1/events", `{"a":1}`, "Origin", origin); status != want {
				t.Errorf("from %s: %d %s", origin, status, reply)
			}
		}
		if status, reply := request(t, "PUT", url+"/v1/config", document); status != 200 {
			t.Fatal(status, reply)
		}
	}
}

func TestServeGivesDataToTheStore(t *testing.T) {
	c := start(t, "serve", "--listen", "127.0.0.1:0", "--data", "kept")
	c.url()
	wantIn(t, c.err.String(), "the configuration has no store, so nothing is written to kept")

	dirs := make(chan string, 1)
	store := core.Service{Name: "store", Params: core.Params{core.String("dir").Required()}, New: func(s *core.Setup) (any, error) {
		dirs <- s.String("dir")
		return new(int), nil
	}}
	file := write(t, "service.xml", `<architecture><pack use="standard"/><services><service use="store" dir="other"/></services></architecture>`)
	surroundings{extra: []core.Component{store}}.start(t, "serve", "--listen", "127.0.0.1:0", "--config", file, "--data", "kept").url()
	if want, _ := filepath.Abs("kept"); <-dirs != want {
		t.Errorf("the store's folder is not %s", want)
	}
}

func TestServeReportsEveryProblemAndATakenPort(t *testing.T) {
	file := write(t, "service.xml", "<architecture>\n<dispatcher use=\"contnet\"/>\n<limits evnet=\"1MiB\"/>\n</architecture>")
	wantIn(t, start(t, "serve", "--listen", "127.0.0.1:0", "--config", file).exits(1).err.String(),
		"service.xml:2:", `did you mean "content"?`, "service.xml:3:", `did you mean "event"?`)
	address := strings.TrimPrefix(serve(t), "http://")
	wantIn(t, start(t, "serve", "--listen", address).exits(1).err.String(), address, "in use")
}

func TestExtraComponentsAreSelectedUnlessAFileLeavesThemOut(t *testing.T) {
	all := core.Operator{Tag: "all", Children: core.ExactlyOne, New: func(b *core.Build) (core.Node, error) { return core.EachMatch(b.Emit), nil }}
	unconfigured := core.Service{Name: "vault", Params: core.Params{core.String("path").Required()}, New: func(*core.Setup) (any, error) { return new(int), nil }}
	program := surroundings{extra: []core.Component{all, unconfigured}}
	subscription := write(t, "s.xml", "<all><filter/></all>")
	program.start(t, "check", subscription).exits(0)
	program.start(t, "check", "--config", write(t, "c.xml", `<architecture><pack use="standard"/><pack use="extras"/></architecture>`), subscription).exits(0)
	without := program.start(t, "check", "--config", write(t, "c.xml", `<architecture><pack use="standard"/></architecture>`), subscription).exits(1)
	wantIn(t, without.err.String(), `"all"`)

	all.Tag = "filter"
	wantIn(t, surroundings{extra: []core.Component{all}}.start(t, "version").exits(1).err.String(), `"filter"`)
}
