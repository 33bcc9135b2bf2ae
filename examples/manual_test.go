//go:build unix

package examples

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/internal/wasmtest"
)

const standardService = `<architecture><pack use="standard"/></architecture>`

// preparations give a page what it takes its reader to have, and shorten its waits.
var preparations = map[string]func(r *reader){
	"benchmarks.md": func(r *reader) {
		r.swap("espalier bench", "espalier bench --count 100 --linger 1ms")
		r.write("service.xml", standardService)
		r.write("alarm.xml", "<require>alarm</require>")
		r.write("events.jsonl", `{"alarm":"smoke"}`)
	},
	"cli.md": func(r *reader) {
		r.swap("tail -f", "cat")
		r.swap("tail -F", "cat")
		r.write("quotes.jsonl", `{"price":1}`)
		r.write("app.jsonl", `{"level":"info"}`)
		r.write("more.csv", "symbol,price\nACME,2\n")
		r.write("trace.csv", "at,price\n2026-01-05T09:30:00Z,2\n2026-01-05T09:30:00.1Z,3\n")
		r.write("auth.log", "Accepted password for ada\n")
	},
	"discovery.md": func(r *reader) {
		r.swap("--timeout 3s", "--timeout 1m") // the machine may be busy
		r.serve(`<service use="pulse"/>`)
	},
	"http.md": func(r *reader) { r.swap("seconds=10", "seconds=1") },
	"installing-code.md": func(r *reader) {
		wasmtest.Build(r.t, "wasm", filepath.Join(r.dir, "payments.wasm"))
		r.serve(`<service use="uploads"/>`)
	},
	"peers.md": func(r *reader) {
		// A person types the next command only after the other peer has heard of the subscription.
		const heard = "curl 127.0.0.1:8001/metrics | grep '^espalier_peers_filters.* 1$' >/dev/null"
		r.swap("espalier pub", "for try in $(seq 5000); do "+heard+" && break; done; espalier pub")
	},
	"schemas.md": func(r *reader) { r.write("service.xml", standardService) },
	"security.md": func(r *reader) {
		r.address = "127.0.0.1:8443"
		r.env = append(r.env, "ESPALIER_PASSWORD=secret")
		r.swap("espalier passwd", "echo secret | espalier passwd")
	},
}

// serve starts the standard pack with further services.
func (r *reader) serve(services string) {
	r.write("running.xml", `<architecture><pack use="standard"/><services>`+services+`</services></architecture>`)
	r.try("espalier serve --config running.xml")
}

func TestManual(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	ct.Must(t, err)
	ct.Equal(t, len(pages) > len(preparations), true)
	for _, page := range append(pages, "../README.md") {
		name, steps := filepath.Base(page), steps(t, page)
		if len(steps) == 0 || name == "tutorial.md" { // which TestTutorial follows
			continue
		}
		t.Run(name, func(t *testing.T) {
			r := newReader(t)
			ct.Must(t, os.Symlink(filepath.Join(sharedtest.Root(), "examples"), filepath.Join(r.dir, "examples")))
			if prepare := preparations[name]; prepare != nil {
				prepare(r)
			}
			startsItsOwn := slices.ContainsFunc(steps, func(s step) bool { return strings.Contains(s.text, "espalier serve") })
			if !startsItsOwn && r.addresses[defaultAddress] == anyPort {
				r.try("espalier serve")
			}
			r.follow(steps)
		})
	}
}
