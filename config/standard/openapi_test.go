package standard_test

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

type parameter struct {
	Ref      string `json:"$ref"`
	Name, In string
}

type operation struct {
	Parameters []parameter
	Admin      bool `json:"x-administrators"`
}

var wildcard = regexp.MustCompile(`\{[^}]*\}`)

// describedService returns a service, and the operations that it describes by their method and path, with {} for a wildcard.
func describedService(t *testing.T) (*served, map[string]operation) {
	s := serve(t, `<architecture><pack use="standard"/><listen address="127.0.0.1:0"/><services><service use="pulse"/></services></architecture>`)
	_, _, text := s.request("GET", "/v1/openapi.json", "")
	var description struct {
		Paths      map[string]map[string]json.RawMessage
		Components map[string]map[string]json.RawMessage
	}
	ct.Must(t, json.Unmarshal([]byte(text), &description))
	for _, found := range regexp.MustCompile(`"\$ref": "#/components/(\w+)/([^"]*)"`).FindAllStringSubmatch(text, -1) {
		if description.Components[found[1]][found[2]] == nil {
			t.Errorf("%s leads nowhere", found[0])
		}
	}
	operations := map[string]operation{}
	for path, item := range description.Paths {
		delete(item, "parameters")
		for method, content := range item {
			var o operation
			ct.Must(t, json.Unmarshal(content, &o))
			for i, p := range o.Parameters {
				if name, shared := strings.CutPrefix(p.Ref, "#/components/parameters/"); shared {
					ct.Must(t, json.Unmarshal(description.Components["parameters"][name], &o.Parameters[i]))
				}
			}
			operations[strings.ToUpper(method)+" "+wildcard.ReplaceAllString(path, "{}")] = o
		}
	}
	return s, operations
}

func TestTheOpenAPIDescriptionHasEveryRouteOfV1AndNoOther(t *testing.T) {
	_, described := describedService(t)
	known, mounted := builtIn(t), map[string]bool{}
	for _, c := range known.All() {
		d := c.Declaration()
		if d.Kind != core.KindService || d.Name == "wasm" { // whose example needs a module built
			continue
		}
		plan, err := config.Parse(ct.File, []byte(`<architecture><pack use="standard"/>`+selection(known, d)+`</architecture>`), known)
		ct.Must(t, err)
		replay, err := core.NewReplay(plan)
		ct.Must(t, err)
		for _, route := range httpapi.Routes(replay.Broker()) {
			if strings.Contains(route.Pattern, "/v1/") {
				mounted[wildcard.ReplaceAllString(route.Pattern, "{}")] = true
			}
		}
	}
	for route := range mounted {
		if _, found := described[route]; !found {
			t.Errorf("%s is served, but services/api/openapi/paths does not describe it", route)
		}
	}
	for route := range described {
		if !mounted[route] {
			t.Errorf("%s is described, but no component serves it", route)
		}
	}
}

func TestEachDescribedOperationTakesItsParametersAndIsForWhomItSays(t *testing.T) {
	s, described := describedService(t)
	for _, route := range slices.Sorted(maps.Keys(described)) {
		if strings.Contains(route, "/v1/standby") { // only the command can run a pair
			continue
		}
		method, path, _ := strings.Cut(strings.ReplaceAll(route, "{}", "x"), " ")
		var query []string
		for _, p := range described[route].Parameters {
			if p.In == "query" {
				query = append(query, p.Name+"=1")
			}
		}
		request, err := http.NewRequestWithContext(s.ctx, method, s.url+path+"?"+strings.Join(query, "&"), nil)
		ct.Must(t, err)
		request.Header.Set("X-Forwarded-For", "192.0.2.1") // so that it is no administrator, and shuts nothing down
		response, err := http.DefaultClient.Do(request)
		ct.Must(t, err)
		var refusal []byte
		if response.StatusCode != http.StatusOK {
			refusal, _ = io.ReadAll(response.Body)
		}
		ct.Must(t, response.Body.Close())
		if regexp.MustCompile(`nothing is served|method-not-allowed|unknown-parameter`).Match(refusal) ||
			described[route].Admin != (response.StatusCode == http.StatusForbidden) {
			t.Errorf("%s, described as %+v, gets %s %s", route, described[route], response.Status, refusal)
		}
	}
}
