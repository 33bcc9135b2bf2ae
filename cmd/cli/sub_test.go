package cli_test

import (
	"strings"
	"testing"
)

func TestSubShowsTheServicesRefusalInTheFile(t *testing.T) {
	file := write(t, "alarm.xml", "<filter>\n  <GTE name=\"price\" value=\"1\"/>\n</filter>")
	wantIn(t, start(t, "sub", "--url", serve(t), file).exits(1).err.String(),
		"alarm.xml:2:3: unknown tag <GTE>", "    2 |   <GTE name=\"price\" value=\"1\"/>\n      |   ^\n")
}

func TestSubGivesNoPlaceInADocumentThatItMade(t *testing.T) {
	if got := start(t, "sub", "--url", serve(t), "name~(").exits(1).err.String(); !strings.HasPrefix(got, "espalier: ") {
		t.Errorf("got %s", got)
	}
}

func TestSubTakesAMistypedFileForAFile(t *testing.T) {
	wantIn(t, start(t, "sub", "--url", serve(t), "alarm.xml").exits(1).err.String(), "cannot read alarm.xml")
}

func TestSubWritesEachFormat(t *testing.T) {
	url := serve(t)
	text := start(t, "sub", "--url", url, "--count", "1", "--format", "text")
	xml := start(t, "sub", "--url", url, "--count", "1", "--format", "XML")
	text.err.await(t, "subscribed as s")
	xml.out.await(t, `^<subscribed ready="s\d"/>\n`)
	run(t, "pub", "--url", url, "note=<b>\x1b[2J")
	wantIn(t, text.exits(0).out.String(), `note="<b>\x1b[2J"`)
	if got := xml.exits(0).out.String(); !strings.Contains(got, "<notification ") || strings.ContainsAny(got, "\x1b") || strings.Contains(got, "<b>") {
		t.Errorf("got %q", got)
	}
}

func TestSubReconnectsAndReportsTheGap(t *testing.T) {
	first := start(t, "serve", "--listen", "127.0.0.1:0")
	url := first.url()
	subscriber := subscribe(t, url, "--count", "2")
	run(t, "pub", "--url", url, "@id=before")
	first.interrupt()
	first.exits(0)
	start(t, "serve", "--listen", strings.TrimPrefix(url, "http://")).url()
	subscriber.out.await(t, `"gap":-1,"reason":"reconnected"`)
	run(t, "pub", "--url", url, "@id=after")
	if got := idsIn(t, subscriber.exits(0).out.String()); got != "before  after" {
		t.Errorf("got %q, want a gap between the two", got)
	}
}

func TestInterruptedSubFailsOnlyIfItWasCounting(t *testing.T) {
	url := serve(t)
	endless, counting := subscribe(t, url), subscribe(t, url, "--count", "1")
	endless.interrupt()
	counting.interrupt()
	endless.exits(0)
	wantIn(t, counting.exits(1).err.String(), "interrupted")
}
