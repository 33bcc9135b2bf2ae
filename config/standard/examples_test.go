package standard_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/libxml2"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/internal/wasmtest"
	"github.com/espalier-pubsub/espalier/parser"
)

func builtIn(t testing.TB) core.Registry {
	known, err := standard.Registry()
	ct.Must(t, err)
	return known
}

var sectionOf = map[core.Kind]string{
	core.KindPredicate: "subscription", core.KindOperator: "subscription", core.KindPolicy: "notification", core.KindProtocol: "protocol",
	core.KindCodec: "codecs", core.KindInputFilter: "inputFilters", core.KindOutputFilter: "outputFilters", core.KindService: "services",
}

// selection selects a component, by its example if that is an entry, and all that it needs.
func selection(known core.Registry, d core.Declaration) string {
	entry := d.Example
	if d.Kind.OwnsTag() {
		entry = `<plugin use="` + d.Name + `"/>`
	}
	if slices.Contains([]string{"plugin", "codec", "filter", "service"}, parser.RootTag([]byte(entry))) {
		entry = "<" + sectionOf[d.Kind] + ">" + entry + "</" + sectionOf[d.Kind] + ">"
	}
	for _, c := range known.All() {
		other := c.Declaration()
		named := func(need string) bool {
			return need == other.Name && other.Kind != d.Kind && !other.Kind.OwnsTag() || need == string(other.Kind)+":"+other.Name
		}
		if slices.ContainsFunc(d.Rules.Needs, named) {
			entry += selection(known, other)
		}
	}
	return entry
}

// folderFor returns the folder that has the files which a component's example names.
func folderFor(t *testing.T, name string) string {
	switch name {
	case "xsd", "xslt":
		if !libxml2.Available {
			t.Skip("needs the build tag libxml2")
		}
		return filepath.Join(sharedtest.Root(), "filters", name, "testdata")
	case "wasm":
		folder := t.TempDir()
		wasmtest.Build(t, filepath.Join(sharedtest.Root(), "examples", "wasm"), filepath.Join(folder, "payments.wasm"))
		return folder
	}
	return ""
}

func TestEveryComponentsExampleLoads(t *testing.T) {
	known := builtIn(t)
	for _, c := range known.All() {
		d := c.Declaration()
		t.Run(string(d.Kind)+"/"+d.Name, func(t *testing.T) {
			ct.Says(t, d.Example, d.Name)
			document := `<architecture><pack use="standard"/>` + selection(known, d) + `</architecture>`
			plan, err := config.Parse(filepath.Join(folderFor(t, d.Name), ct.File), []byte(document), known)
			ct.Must(t, err)
			if d.Kind.OwnsTag() {
				ct.Must(t, checkMessage(t, plan, d))
				return
			}
			selects := func(use core.Use) bool { return use.Component.Declaration().String() == d.String() }
			ct.Equal(t, slices.ContainsFunc(plan.Uses[1:], selects), true)
		})
	}
}

func checkMessage(t *testing.T, plan core.Plan, d core.Declaration) error {
	replay, err := core.NewReplay(plan)
	ct.Must(t, err)
	text, bare := d.Example, strings.EqualFold(parser.RootTag([]byte(d.Example)), d.Name)
	switch {
	case d.Kind == core.KindProtocol:
		protocol, err := parser.Protocol("example", []byte(text), core.Limits{})
		ct.Must(t, err)
		return replay.Broker().CheckProtocol(protocol)
	case d.Kind == core.KindPolicy && bare:
		text = "<subscribe><filter/><notification>" + text + "</notification></subscribe>"
	case d.Kind == core.KindPredicate && bare:
		text = "<filter>" + text + "</filter>"
	}
	source, err := parser.Subscription("example", []byte(text), core.Limits{})
	ct.Must(t, err)
	return replay.Broker().CheckSubscription(source)
}

func TestEveryComponentAndParameterIsDocumented(t *testing.T) {
	var check func(owner string, params core.Params)
	check = func(owner string, params core.Params) {
		for _, p := range params {
			spec := p.Spec()
			if !strings.HasSuffix(spec.Doc, ".") {
				t.Errorf("%s of the %s has no sentence", spec.Name, owner)
			}
			check(owner, spec.Params)
		}
	}
	for _, c := range builtIn(t).All() {
		d := c.Declaration()
		if !strings.HasSuffix(d.Doc, ".") {
			t.Errorf("the %s has no sentence", d)
		}
		check(d.String(), d.Params)
	}
}
