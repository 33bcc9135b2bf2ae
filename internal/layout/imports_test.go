package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/espalier-pubsub/espalier"

// rooms lists the folders from the top down; "." is the root package.
var rooms = []string{"examples", "cmd", "config/standard", ".", "config", "plugins", "filters", "adapters", "services", "parser", "core"}

func within(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func roomOf(path string) int {
	return slices.IndexFunc(rooms, func(room string) bool { return within(path, room) })
}

// local returns an import path relative to the module, if it is one of ours.
func local(path string) (string, bool) {
	if path == module {
		return ".", true
	}
	return strings.CutPrefix(path, module+"/")
}

// listed returns a list that go list knows, such as Imports or Deps, for each of our packages.
func listed(t *testing.T, field string) map[string][]string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-e", "-tags", "libxml2", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, module+"/...")
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		name, _ := local(words[0])
		packages[name] = words[1:]
	}
	if len(packages["core"]) == 0 {
		t.Fatalf("go list did not report core:\n%s", out)
	}
	return packages
}

// isAid reports whether a package is for our own tests alone.
func isAid(path string) bool {
	return within(path, "internal") || strings.Contains(path, "/internal/") && strings.HasSuffix(path, "test")
}

func TestImportsPointDownAndOnlyAtPublicPackages(t *testing.T) {
	for name, imports := range listed(t, "Imports") {
		if isAid(name) {
			continue
		}
		if roomOf(name) < 0 {
			t.Errorf("%s is in none of the folders %v", name, rooms)
		}
		for _, path := range imports {
			switch imported, ours := local(path); {
			case !ours:
			case isAid(imported):
				t.Errorf("%s imports %s, which an outsider could not", name, imported)
			case roomOf(imported) < roomOf(name):
				t.Errorf("%s imports %s, which stands above it", name, imported)
			}
		}
	}
}

// The compiler keeps an internal package to the tree that it stands in. At the top of a folder such as plugins, that
// would still give the built-in components what an outsider's cannot have.
func TestComponentsShareNoInternalPackage(t *testing.T) {
	// The two ends of the binary protocol are no components, and what components use of them is public.
	shared := map[string][]string{"adapters/internal/wire": {"adapters/client", "adapters/stream"}}
	packages := listed(t, "Imports")
	for name, imports := range packages {
		for _, path := range imports {
			imported, ours := local(path)
			owner, _, hidden := strings.Cut(imported, "/internal/")
			if _, owned := packages[owner]; ours && hidden && !owned && !slices.Contains(shared[imported], name) {
				t.Errorf("%s imports %s, which is neither public nor its own", name, imported)
			}
		}
	}
}

func TestTheCoreLinksNoXMLNoNetworkAndNothingOfOurs(t *testing.T) {
	for _, path := range listed(t, "Deps")["core"] {
		first, _, _ := strings.Cut(path, "/")
		if strings.Contains(first, ".") || within(path, "net") || path == "encoding/xml" {
			t.Errorf("core links %s", path)
		}
	}
}

func TestTheFrontDoorLinksNoPlugIn(t *testing.T) {
	for _, path := range listed(t, "Deps")["."] {
		if linked, ours := local(path); ours && (within(linked, "plugins") || within(linked, "filters")) {
			t.Errorf("the root package links %s", linked)
		}
	}
}

func TestOnlyProgramsThatAskForItLinkMulticastDNS(t *testing.T) {
	const library = "github.com/pion/mdns/v2"
	deps := listed(t, "Deps")
	for name, want := range map[string]bool{".": false, "services/pulse": false, "services/discovery": true} {
		if slices.Contains(deps[name], library) != want {
			t.Errorf("%s links %s: %t, want %t", name, library, !want, want)
		}
	}
}
