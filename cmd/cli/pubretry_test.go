package cli_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// hurry moves the clock on until the command has said the words so many times.
func hurry(t *testing.T, clock *coretest.Clock, c *command, words string, times int) {
	t.Helper()
	servetest.Await(t, words, func() bool {
		clock.Advance(5 * time.Second)
		return strings.Count(c.err.String(), words) >= times
	})
}

func TestPubOfAnOpenPipeOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	address, clock := servetest.ReservedAddress(t), coretest.NewClock(time.Unix(0, 0))
	service := start(t, "serve", "--listen", address)
	url := service.url()
	subscriber := subscribe(t, url, "--count", "1")
	in, pipe := io.Pipe()
	publisher := surroundings{in: in, clock: clock}.start(t, "pub", "--url", url, "-")
	fmt.Fprintln(pipe, `{"@id":"a"}`)
	subscriber.exits(0)
	service.interrupt()
	service.exits(0)
	publisher.err.await(t, "connection lost")

	fmt.Fprintln(pipe, `{"@id":"b"}`)
	hurry(t, clock, publisher, "espalier: waiting for the service: ", 2)
	fmt.Fprintln(pipe, `{"@id":"c"}`)
	start(t, "serve", "--listen", address).url()
	hurry(t, clock, publisher, "going on", 1)
	pipe.Close()
	wantIn(t, publisher.exits(0).out.String(), `{"accepted":3}`)
	if strings.Contains(publisher.err.String(), "gave up") {
		t.Errorf("it did not give up, but says so:\n%s", publisher.err)
	}
}

func TestPubWaitsOnlyForAnOpenPipeUnlessItIsTold(t *testing.T) {
	t.Parallel()
	url := serve(t)
	subscriber := subscribe(t, url, "--count", "3")
	run(t, "admin", "pause", "--url", url, "--wait", "0")
	piping := func(flags ...string) (*command, *io.PipeWriter) {
		in, pipe := io.Pipe()
		t.Cleanup(func() { pipe.Close() })
		c := surroundings{in: in}.start(t, append([]string{"pub", "--url", url, "--batch", "1", "-"}, flags...)...)
		fmt.Fprintln(pipe, `{"@id":"a"}`+"\n"+`{"@id":"b"}`+"\n"+`{"@id":"c"}`)
		return c, pipe
	}
	start(t, "pub", "--url", url, write(t, "e.json", "{}")).exits(1)
	impatient, _ := piping("--retry=false")
	wantIn(t, impatient.exits(1).err.String(), "paused", "no event was accepted")

	patient, pipe := piping()
	patient.err.await(t, "waiting for the service: .*paused")
	run(t, "admin", "resume", "--url", url)
	if got := idsIn(t, subscriber.exits(0).out.String()); got != "a b c" {
		t.Errorf("got %s", got)
	}
	pipe.Close()
	patient.exits(0)
}

func TestPubWithRetryWaitsForTheServiceToStart(t *testing.T) {
	t.Parallel()
	address := servetest.ReservedAddress(t)
	publisher := start(t, "pub", "--retry", "--url", "http://"+address, "a=1")
	publisher.err.await(t, "waiting for the service: cannot connect")
	start(t, "serve", "--listen", address).url()
	wantIn(t, publisher.exits(0).out.String(), `{"accepted":1}`)
}

func TestPubSaysWhatMayArriveTwiceAndWhatIsUnconfirmedWhenInterrupted(t *testing.T) {
	t.Parallel()
	publisher := start(t, "pub", "--retry", "--url", cutAt(t, serve(t), "last words"), write(t, "e.json", `{"a":"last words","b":"unheard"}`))
	publisher.err.await(t, "e.json:1:1: warning: the service did not confirm 1 event from here on, which will be sent again")
	publisher.interrupt()
	publisher.err.await(t, "sent 1 event, which the service did not confirm")
}

func TestPubDoesNotRetryAnEventThatIsRefused(t *testing.T) {
	t.Parallel()
	url := serve(t, "--config", write(t, "typed.xml", typedQuotes))
	wantIn(t, start(t, "pub", "--retry", "--url", url, "@topic=/quotes", "price=dear").exits(1).err.String(), "no event was accepted")
}
