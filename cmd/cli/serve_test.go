package cli_test

import (
	"io"
	"net/http"
	"os"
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
	const standard = `<pack use="standard"/>`
	for _, c := range []struct{ config, data, want string }{
		{"", "", "espalier-data"},
		{"", "kept", "kept"},
		{standard + `<services><service use="store" reserve="1MiB"/></services>`, "", "espalier-data"},
		{standard + `<services><service use="store" dir="other"/></services>`, "", "other"},
		{standard + `<services><service use="store" dir="other"/></services>`, "kept", "kept"},
		{standard + `<services><service use="store" memory="8MiB"/></services>`, "", ""},
		{`<dispatcher use="content"/>`, "kept", ""},
	} {
		t.Chdir(t.TempDir())
		args := []string{"serve", "--listen", "127.0.0.1:0", "--data=" + c.data}
		if c.config != "" {
			if err := os.WriteFile("service.xml", []byte("<architecture>"+c.config+"</architecture>"), 0o600); err != nil {
				t.Fatal(err)
			}
			args = append(args, "--config", "service.xml")
		}
		service := surroundings{defaultData: true}.start(t, args...)
		service.url()
		service.interrupt()
		if service.exits(0); c.data != "" && c.want == "" {
			wantIn(t, service.err.String(), "the configuration has no store, so nothing is written to kept")
		}
		if stores, _ := filepath.Glob("*/store"); strings.TrimSuffix(strings.Join(stores, " "), "/store") != c.want {
			t.Errorf("%+v made %q", c, stores)
		}
	}
}

func TestServeReportsEveryProblemAndATakenPort(t *testing.T) {
	file := write(t, "service.xml", "<architecture>\n<dispatcher use=\"contnet\"/>\n<limits evnet=\"1MiB\"/>\n</architecture>")
	wantIn(t, start(t, "serve", "--listen", "127.0.0.1:0", "--config", file).exits(1).err.String(),
		"service.xml:2:", `did you mean "content"?`, "service.xml:3:", `did you mean "event"?`)
	address := strings.TrimPrefix(serve(t), "http://")
	wantIn(t, start(t, "serve", "--listen", address).exits(1).err.String(), address, "in use", "--listen")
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
