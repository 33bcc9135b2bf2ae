//go:build unix

package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/cmd/cli"
	"github.com/espalier-pubsub/espalier/internal/brokertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/internal/wasmtest"
)

// TestMain is the espalier command when it is run by that name, with the format of a terminal, and on a free port of loopback.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "espalier" {
		m.Run()
		return
	}
	if slices.Contains([]string{"match", "explain", "check", "pub", "sub", "admin"}, os.Args[1]) {
		os.Args = append(os.Args, "--format", "text")
	}
	if slices.Contains([]string{"serve", "demo"}, os.Args[1]) {
		os.Args = append(os.Args, "--listen", anyPort)
	}
	cli.Main()
}

func TestTutorial(t *testing.T) {
	r := newReader(t)
	wasmtest.DependOn(t, "tutorial")
	r.follow(steps(t, "../docs/tutorial.md"))
	for _, name := range []string{"main.go", "readings.jsonl", "config.xml", "alarm.xml"} {
		if read(t, filepath.Join("tutorial", name)) != read(t, filepath.Join(r.dir, name)) {
			t.Errorf("%s is not what the tutorial ends with", name)
		}
	}
}

func TestSSHLogins(t *testing.T) {
	r := newReader(t)
	r.swap("127.0.0.1:9000", servetest.ReservedAddress(t))
	r.followExample("ssh-logins")
}

func TestSilentSensor(t *testing.T) {
	r := newReader(t)
	if version, _ := exec.Command("curl", "--version").Output(); !strings.Contains(string(version), " mqtt ") && os.Getenv("CI") != "true" {
		t.Skip("this curl does not speak MQTT")
	}
	r.swap("127.0.0.1:1883", brokertest.Mosquitto(t, "").Address)
	// The replay has the page's minute. Only the live subscription is hurried.
	r.swap("--queue alarms silent.xml", "--queue alarms hurried.xml")
	r.write("hurried.xml", strings.Replace(read(t, "silent-sensor/silent.xml"), `within="60s"`, `within="200ms"`, 1))
	r.followExample("silent-sensor")
}

func TestOwnService(t *testing.T) {
	newReader(t).followExample("own-service")
}

func TestOwnServiceLinksNothingElse(t *testing.T) {
	const ours = "github.com/espalier-pubsub/espalier"
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.Module.Path}} {{.ImportPath}}{{end}}", "./own-service").Output()
	ct.Must(t, err)
	var linked []string
	for line := range strings.Lines(string(out)) {
		module, path, _ := strings.Cut(strings.TrimSpace(line), " ")
		if module == ours {
			module = strings.TrimPrefix(path, ours+"/")
		}
		linked = append(linked, module)
	}
	want := []string{
		"examples/own-service", "core", "parser", "golang.org/x/text",
		"adapters/topic", "plugins/subscription/require", "plugins/notification/push",
		// the listener
		"adapters/httpapi", "adapters/stream", "adapters/internal/wire",
		"services/web", "services/budget", "services/allow", "services/inbox", "services/watch", "services/pemfile",
		"github.com/coder/websocket",
	}
	slices.Sort(linked)
	if slices.Sort(want); !slices.Equal(slices.Compact(linked), want) {
		t.Errorf("linked %s\nwant %s", linked, want)
	}
}
