package main

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
)

func TestNothingElseIsLinked(t *testing.T) {
	const ours = "github.com/espalier-pubsub/espalier"
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.Module.Path}} {{.ImportPath}}{{end}}", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	var linked []string
	for line := range strings.Lines(string(out)) {
		module, path, _ := strings.Cut(strings.TrimSpace(line), " ")
		if module == ours {
			module = strings.TrimPrefix(path, ours+"/")
		}
		linked = append(linked, module)
	}
	want := []string{
		"examples/minimal", "core", "parser", "golang.org/x/text",
		"adapters/topic", "plugins/subscription/require", "plugins/notification/push",
		// the listener
		"adapters/httpapi", "adapters/stream", "adapters/wire", "services/web", "services/allow", "services/inbox", "services/watch",
		"github.com/coder/websocket",
	}
	slices.Sort(linked)
	if slices.Sort(want); !slices.Equal(slices.Compact(linked), want) {
		t.Errorf("linked %s\nwant %s", linked, want)
	}
}

func TestItServesRequireAndNoOtherTag(t *testing.T) {
	program := filepath.Join(t.TempDir(), "minimal.exe")
	if out, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	service := exec.CommandContext(t.Context(), program, "-listen", "127.0.0.1:0")
	log, err := service.StderrPipe()
	if err == nil {
		err = service.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = service.Wait() })
	line, _ := bufio.NewReader(log).ReadString('\n')
	_, url, found := strings.Cut(strings.TrimSpace(line), "serving on ")
	if !found {
		t.Fatal(line)
	}

	client, err := espalier.Dial(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if _, err := client.Subscribe(t.Context(), "<filter/>"); core.CodeOf(err) != core.CodeUnknownTag {
		t.Errorf("<filter> gave %v", err)
	}
	subscription, err := client.Subscribe(t.Context(), "<require>price</require>")
	if err != nil {
		t.Fatal(err)
	}
	priced := &core.Event{ID: "priced", Fields: []core.Field{{Name: "price", Value: core.IntValue(1)}}}
	if _, err := client.Publish(t.Context(), &core.Event{ID: "bare"}, priced); err != nil {
		t.Fatal(err)
	}
	if n, err := subscription.Next(t.Context()); err != nil || n.Events[0].ID != "priced" {
		t.Errorf("got %v, %v", n, err)
	}
}
