//go:build unix

package cli_test

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
)

func TestQueuesTheirTopicsAndTheSafestoreKeepAllThatWasAnsweredBeforeAKill(t *testing.T) {
	data := t.TempDir()
	file := write(t, "service.xml", `<architecture><pack use="standard"/><pack use="intebroker" safestore="true"/></architecture>`)
	launch := func() (url string, kill func()) {
		server, log := exec.CommandContext(t.Context(), "espalier", "serve", "--config", file, "--listen", "127.0.0.1:0", "--data", data), newTranscript()
		server.Stderr = log
		if err := server.Start(); err != nil {
			t.Fatal(err)
		}
		kill = func() { _, _ = server.Process.Kill(), server.Wait() }
		t.Cleanup(kill)
		return log.await(t, `serving on (\S+)\n`), kill
	}
	var answered []string
	for life := range 3 {
		url, kill := launch()
		if life == 0 {
			run(t, "admin", "subscribe", "billing", "orders", "--url", url)
		}
		answered = append(answered, publishUntilKilled(t, url, life, kill)...)
	}

	url, _ := launch()
	_, fetched := request(t, "GET", url+"/v1/queues/billing/events?max=1000000", "")
	queued := strings.Fields(idsIn(t, fetched))
	if !slices.IsSorted(queued) || len(slices.Compact(slices.Clone(queued))) != len(queued) || strings.Contains(fetched, `"gap"`) {
		t.Fatalf("the queue is out of order, repeats itself or has a gap:\n%s", fetched)
	}
	var logged string
	files, _ := filepath.Glob(filepath.Join(data, "safestore", "*"))
	for _, file := range files {
		logged += readFile(t, file)
	}
	for _, id := range answered {
		if _, found := slices.BinarySearch(queued, id); !found || !strings.Contains(logged, `"`+id+`"`) {
			t.Fatalf("%s was answered, and is missing from the queue or the safestore", id)
		}
	}
}

// publishUntilKilled sends by topic and by recipient in turn, and returns the ids that were answered.
func publishUntilKilled(t *testing.T, url string, life int, kill func()) (answered []string) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	client, err := espalier.Dial(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for n := range 100_000 {
		if n == 50 {
			go func() { kill(); giveUp() }()
		}
		e := &core.Event{ID: fmt.Sprintf("%d.%06d", life, n), Topic: "orders", Recipient: []string{"", "billing"}[n%2]}
		if _, err := client.Publish(ctx, e); err != nil && n < 50 {
			t.Fatal(err)
		} else if err != nil {
			break
		}
		answered = append(answered, e.ID)
	}
	<-ctx.Done()
	return answered
}
