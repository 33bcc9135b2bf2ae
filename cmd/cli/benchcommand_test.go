package cli_test

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

type benchFigures struct {
	Events, Dropped, Matches, Gaps, Lost, Timed int
	Seconds, Rate                               float64
	P50Micros, P99Micros, MaxMicros             float64
}

func bench(t *testing.T, args ...string) (got benchFigures) {
	t.Helper()
	if err := json.Unmarshal([]byte(run(t, append([]string{"bench", "--linger", "1ms"}, args...)...)), &got); err != nil {
		t.Fatal(err)
	}
	return got
}

const threePrices = "{\"price\":99}\n{\"price\":101}\n{\"price\":102}\n"

func benchFiles(t *testing.T, subscription string) []string {
	return []string{write(t, "subscription.xml", subscription), write(t, "events.jsonl", threePrices)}
}

func TestBenchCountsAndTimesEveryMatch(t *testing.T) {
	t.Parallel()
	files := benchFiles(t, `<filter><GT name="price" value="100"/></filter>`)
	for _, flags := range []string{"", "--batch 7", "--rate 100000", "--linger 1s --url " + serve(t)} {
		got := bench(t, append(strings.Fields("--count 300 --subscribers 2 "+flags), files...)...)
		if got.Events != 300 || got.Matches != 400 || got.Timed != 400 || got.Gaps != 0 || got.Rate <= 0 ||
			got.P50Micros <= 0 || got.P99Micros < got.P50Micros || got.MaxMicros < got.P99Micros {
			t.Errorf("with %q: %+v", flags, got)
		}
	}
}

func TestBenchNeedsNoFilesAndStopsByItself(t *testing.T) {
	t.Parallel()
	profile := filepath.Join(t.TempDir(), "cpu.pprof")
	if got := bench(t, "--duration", "100ms", "--rate", "1000"); got.Events > 100 {
		t.Errorf("%+v", got)
	}
	wantIn(t, run(t, "bench", "--count", "50", "--linger", "1ms", "--format", "text", "--cpu-profile", profile), "events   50 in ", "gaps     none", "latency  p50 ")
	unpacked, err := gzip.NewReader(strings.NewReader(readFile(t, profile)))
	if err != nil {
		t.Fatal(err)
	}
	content, _ := io.ReadAll(unpacked)
	wantIn(t, string(content), "cpu", "nanoseconds")
}

func TestBenchReportsWhenInterrupted(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "cpu.pprof")
	c := start(t, "bench", "--duration", "1h", "--rate", "1000", "--cpu-profile", profile)
	for _, err := os.Stat(profile); err != nil; _, err = os.Stat(profile) { // it is made when the run begins
		select {
		case <-c.done:
			t.Fatal(c.err)
		default:
			runtime.Gosched()
		}
	}
	c.interrupt()
	wantIn(t, c.exits(0).out.String(), `"events":`)
}

func TestBenchLeavesTheServiceOfItsConfigurationAlone(t *testing.T) {
	t.Parallel()
	taken := strings.TrimPrefix(serve(t), "http://")
	config := write(t, "service.xml", `<architecture><pack use="standard"/><listen address="`+taken+`"/>
<services><service use="store" dir="precious"/></services></architecture>`)
	got := bench(t, append([]string{"--config", config, "--count", "30"}, benchFiles(t, `<window count="3"><filter/><count as="n"/></window>`)...)...)
	if got.Matches != 10 || got.Timed != 0 {
		t.Errorf("summaries are matches that have no latency: %+v", got)
	}
	if _, err := os.Stat(filepath.Join(filepath.Dir(config), "precious")); !os.IsNotExist(err) {
		t.Errorf("the configuration's data directory: %v", err)
	}
}

func TestBenchCountsGaps(t *testing.T) {
	t.Parallel()
	failing := core.OutputFilter{Name: "failing", Doc: "Fails.", New: func(*core.Setup) (core.Release, error) {
		return func(*core.Subscription, []*core.Event) ([]*core.Event, error) { return nil, errors.New("out of ink") }, nil
	}}
	c := surroundings{extra: []core.Component{failing}}.start(t, append([]string{"bench", "--count", "9", "--linger", "1ms"}, benchFiles(t, "<filter/>")...)...)
	wantIn(t, c.exits(0).out.String(), `"matches":0`, `"lost":9`, "out of ink")
}

func TestBenchSaysWhyItSeesNothingOfAMailbox(t *testing.T) {
	t.Parallel()
	pulled := write(t, "pulled.xml", "<subscribe><subscription><filter/></subscription>\n<notification><pull/></notification></subscribe>")
	wantIn(t, start(t, "bench", "--count", "3", "--linger", "1ms", pulled).exits(0).err.String(), "pulled.xml:2:", "<pull> may deliver elsewhere")
}

func TestBenchNamesThePlaceOfBadInput(t *testing.T) {
	t.Parallel()
	all := write(t, "all.xml", "<filter/>")
	for want, args := range map[string][]string{
		"typo.xml:2:1":       {write(t, "typo.xml", "<filter>\n<GTT/></filter>")},
		"cut.jsonl:2":        {all, write(t, "cut.jsonl", "{}\n{\"a\":")},
		"no events":          {all, write(t, "none.json", "[]")},
		"refused.jsonl:2":    {all, write(t, "refused.jsonl", "{}\n{\"@topic\":\"/kn_statistics\"}\n{}")},
		"cannot write the p": {"--cpu-profile", filepath.Join(all, "cpu.pprof")},
	} {
		wantIn(t, start(t, append([]string{"bench", "--count", "10"}, args...)...).exits(1).err.String(), want)
	}
}
