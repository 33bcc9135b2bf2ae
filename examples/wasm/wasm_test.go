//go:build !wasm

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/cmd/cli"
	"github.com/espalier-pubsub/espalier/internal/wasmtest"
)

func TestPayments(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	wasmtest.Build(t, ".", filepath.Join(dir, "payments.wasm"))
	t.Chdir(dir)
	match := func(events, input string) (output string, status int) {
		var out strings.Builder
		args := []string{"match", "--config", "config.xml", "subscription.xml", events}
		status = cli.Run(t.Context(), args, cli.Streams{In: strings.NewReader(input), Out: &out, Err: &out})
		return out.String(), status
	}

	got, status := match("payments.jsonl", "")
	var summary []string
	for line := range strings.Lines(got) {
		var words []string
		for _, found := range regexp.MustCompile(`"(?:@id|card)":"(.*?)"`).FindAllStringSubmatch(line, -1) {
			words = append(words, found[1])
		}
		summary = append(summary, strings.Join(words, " "))
	}
	want := []string{"p3 ************4444", "p1 ************1111 p4 ************1111", "p5 ************1111"}
	if status != 0 || !slices.Equal(summary, want) {
		t.Errorf("match ended with %d and printed\n%s", status, got)
	}

	if got, status = match("-", `{"card":"4111 llll"}`); status != 1 || !strings.Contains(got, "card is not a number") {
		t.Errorf("on a bad card, match ended with %d and printed\n%s", status, got)
	}
}
