package cli_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/cmd/cli"
)

// writeVisits writes a shop's trace, a millisecond apart: 10,000 visitors, who do five things at random.
func writeVisits(out io.Writer, events int) error {
	random, buffered := rand.New(rand.NewPCG(1, 2)), bufio.NewWriter(out)
	actions := []string{"search", "view", "cart", "pay", "leave"}
	for i := range int64(events) {
		fmt.Fprintf(buffered, `{"@id":"e%d","@time":%d,"visitor":"v%d","action":%q,"item":%d,"price":%.2f}`+"\n",
			i, 1767605400000+i, random.IntN(10_000), actions[random.IntN(len(actions))], random.IntN(5000), random.Float64()*200)
	}
	return buffered.Flush()
}

const (
	payments  = `<filter><EQ name="action" value="pay"/></filter>`
	purchases = `<then by="visitor" within="1m"><filter><EQ name="action" value="view"/></filter>` +
		`<filter><EQ name="action" value="cart"/></filter>` + payments + `</then>`
)

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

// BenchmarkMatchThenAgainstFilter reports the speed of a keyed three-step then as a share of the speed of a
// filter, on one file of a million events. Three events in five reach the then. One filter is its last step
// alone; the other selects few events, and so spends next to nothing on printing.
func BenchmarkMatchThenAgainstFilter(b *testing.B) {
	const events = 1_000_000
	trace, err := os.Create(filepath.Join(b.TempDir(), "visits.jsonl"))
	if err != nil {
		b.Fatal(err)
	}
	defer trace.Close()
	if err := writeVisits(trace, events); err != nil {
		b.Fatal(err)
	}
	subscriptions := [3]string{
		write(b, "then.xml", purchases), write(b, "filter.xml", payments), write(b, "rare.xml", `<filter><EQ name="item" value="7"/></filter>`),
	}
	var spent [3]time.Duration
	var printed [3]lineCounter
	for b.Loop() {
		for i, subscription := range subscriptions {
			runtime.GC()
			var messages strings.Builder
			began := time.Now()
			if cli.Run(b.Context(), []string{"match", subscription, trace.Name()}, cli.Streams{Out: &printed[i], Err: &messages}) != 0 || printed[i] == 0 {
				b.Fatalf("%d notifications: %s", printed[i], &messages)
			}
			spent[i] += time.Since(began)
		}
	}
	for i, name := range []string{"then", "filter", "rare-filter"} {
		b.ReportMetric(float64(events*b.N)/spent[i].Seconds(), name+"-events/s")
		b.ReportMetric(float64(printed[i])/float64(b.N), name+"-notifications")
	}
	b.ReportMetric(spent[1].Seconds()/spent[0].Seconds(), "then/filter-speed")
	b.ReportMetric(spent[2].Seconds()/spent[0].Seconds(), "then/rare-filter-speed")
}

func TestMatchHoldsALongTraceInBoundedMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("replays 25 MB")
	}
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	in, feed := io.Pipe()
	before, grown := live(), int64(0)
	go func() {
		err := writeVisits(feed, 250_000)
		grown = live() - before // the command is still running, and has read nearly everything
		feed.CloseWithError(err)
	}()
	var printed lineCounter
	var messages strings.Builder
	subscription := write(t, "then.xml", strings.Replace(purchases, "1m", "10s", 1))
	if cli.Run(t.Context(), []string{"match", "--slack", "1s", subscription, "-"}, cli.Streams{In: in, Out: &printed, Err: &messages}) != 0 {
		t.Fatal(&messages)
	}
	if printed == 0 || grown > 16<<20 {
		t.Errorf("%d notifications, and the heap grew by %d KiB", printed, grown>>10)
	}
}
