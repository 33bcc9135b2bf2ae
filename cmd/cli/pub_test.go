package cli_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core/coretest"
)

const typedQuotes = `<architecture><pack use="standard"/><inputFilters>
  <filter use="types" by="@topic"><type name="/quotes"><attribute name="price" type="float"/></type></filter>
</inputFilters></architecture>`

// wantNothingPublished shows that a marker is the first event that the subscriber gets.
func wantNothingPublished(t *testing.T, url string, subscriber *command) {
	t.Helper()
	run(t, "pub", "--url", url, "@id=marker", "@topic=/quotes", "price=1.5")
	if got := idsIn(t, subscriber.exits(0).out.String()); got != "marker" {
		t.Errorf("%s was published", got)
	}
}

func TestPubSendsPairsExactly(t *testing.T) {
	t.Setenv("ESPALIER_URL", serve(t))
	subscriber := start(t, "sub", "--count", "1", "--topic", "/quotes/*", "price>100", "symbol=ACME")
	subscriber.out.await(t, "ready")
	run(t, "pub", "--topic", "/quotes/a", "symbol=ACME", "price=99")
	run(t, "pub", "--topic", "/other/a", "symbol=ACME", "price=101")
	wantIn(t, run(t, "pub", "--format", "text", "--topic", "/quotes/a", "symbol=ACME", "price=9007199254740993", "code=007", "note= a\nb"), "published 1 event\n")
	wantIn(t, subscriber.exits(0).out.String(), `"@topic":"/quotes/a"`, `"price":9007199254740993,"code":"007","note":" a\nb"`)
}

func TestPubKeepsCellsUntyped(t *testing.T) {
	url := serve(t)
	subscriber := subscribe(t, url, "--count", "1", write(t, "s.xml", `<filter><GT name="price" type="int" value="100"/></filter>`))
	run(t, "pub", "--url", url, write(t, "quotes.csv", "@id;price\r\na;99,5\r\nb;100,5\r\n"))
	if got := idsIn(t, subscriber.exits(0).out.String()); got != "b" {
		t.Errorf("selected %s, want b", got)
	}
}

func TestPubOfBadInputPublishesNothing(t *testing.T) {
	const good = `{"@topic":"/quotes","price":1.5}` + "\n"
	url := serve(t, "--config", write(t, "typed.xml", typedQuotes))
	for name, c := range map[string]struct {
		args       []string
		pipe, want string
	}{
		"a fault after many batches": {args: []string{"--batch", "100", write(t, "long.jsonl", strings.Repeat(good, 5000)+`{"price":}`)}, want: "long.jsonl:5001:10: "},
		"a fault in the second file": {args: []string{write(t, "a.json", good), write(t, "b.xml", "<event>")}, want: "b.xml:1:"},
		"a missing file":             {args: []string{write(t, "a.json", good), "logs/day=5/b.json"}, want: "cannot read logs/day=5/b.json"},
		"a short pipe":               {args: []string{"-"}, pipe: good + "{oops}\n", want: "<stdin>:2:2: "},
		"an event that is refused":   {args: []string{write(t, "c.jsonl", good+`{"@topic":"/quotes","price":"dear"}`+"\n"+good)}, want: "c.jsonl:2:1: "},
		"an event that is too large": {args: []string{write(t, "d.jsonl", good+`{"a":"`+strings.Repeat("x", 3<<20)+`"}`)}, want: "with --config"},
		"a queue with a bad name":    {args: []string{"--to", "bil\tling", write(t, "a.json", good)}, want: "a.json:1:1: "},
	} {
		t.Run(name, func(t *testing.T) {
			subscriber := subscribe(t, url, "--count", "1")
			failed := surroundings{in: strings.NewReader(c.pipe)}.start(t, append([]string{"pub", "--url", url}, c.args...)...).exits(1)
			wantIn(t, failed.err.String(), c.want)
			wantNothingPublished(t, url, subscriber)
		})
	}
}

func TestPubSaysHowFarItCame(t *testing.T) {
	url := serve(t, "--config", write(t, "typed.xml", typedQuotes))
	file := write(t, "q.jsonl", strings.Repeat(`{"@topic":"/quotes","price":1.5}`+"\n", 5)+`{"@topic":"/quotes","price":"dear"}`)
	wantIn(t, start(t, "pub", "--url", url, "--batch", "2", file).exits(1).err.String(), "q.jsonl:6:1: ", "published 4 events, up to line 4 of ")
}

func TestPubTellsARefusalFromALostAnswer(t *testing.T) {
	url := serve(t)
	run(t, "admin", "pause", "--url", url, "--wait", "0")
	wantIn(t, start(t, "pub", "--url", url, "a=1").exits(1).err.String(), "publishers are paused", "espalier: no event was accepted\n")
	cut := cutAt(t, url, "last words")
	wantIn(t, start(t, "pub", "--url", cut, "a=last words", "b=unheard").exits(1).err.String(), "sent 1 event, which the service did not confirm\n")
}

// cutAt returns the URL of a proxy for one connection, which it breaks when the client sends the text.
func cutAt(t *testing.T, url, text string) string {
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { proxy.Close() })
	service, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer service.Close()
		client, err := proxy.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		go func() { _, _ = io.Copy(client, service) }()
		var sent strings.Builder
		for !strings.Contains(sent.String(), text) && err == nil {
			_, err = io.CopyN(io.MultiWriter(&sent, service), client, 1)
		}
	}()
	return "http://" + proxy.Addr().String()
}

func TestPubKeepsOrderAcrossBatches(t *testing.T) {
	const count = 3000
	var events strings.Builder
	var want []string
	for i := range count {
		fmt.Fprintf(&events, `{"@id":"e%d"}`+"\n", i)
		want = append(want, fmt.Sprint("e", i))
	}
	url := serve(t)
	subscriber := subscribe(t, url, "--count", fmt.Sprint(count))
	wantIn(t, run(t, "pub", "--url", url, "--batch", "700", write(t, "many.jsonl", events.String())), `{"accepted":3000}`)
	if got := idsIn(t, subscriber.exits(0).out.String()); got != strings.Join(want, " ") {
		t.Errorf("got %.200s…", got)
	}
}

func TestPubSendsAPipeAsItComes(t *testing.T) {
	url := serve(t)
	subscriber := subscribe(t, url)
	in, pipe := io.Pipe()
	publisher := surroundings{in: in}.start(t, "pub", "--url", url, "-")
	for _, id := range []string{"first", "second"} {
		fmt.Fprintf(pipe, `{"@id":%q}`+"\n", id)
		subscriber.out.await(t, id)
	}
	pipe.Close()
	wantIn(t, publisher.exits(0).out.String(), `{"accepted":2}`)
}

func TestPubPacesByTheRecordedIntervals(t *testing.T) {
	url, clock := serve(t), coretest.NewClock(time.Unix(0, 0))
	subscriber := subscribe(t, url)
	publisher := surroundings{clock: clock}.start(t, "pub", "--url", url, "--pace", "--speed", "2", "--time-from", "at", "--time-format", "s",
		write(t, "a.csv", "@id,at\na,1767600000\nc,1767600060\n"), write(t, "b.csv", "@id,at\nb,1767600010\n"))
	for i, step := range []struct {
		wait time.Duration
		id   string
	}{{5 * time.Second, "b"}, {25 * time.Second, "c"}} {
		clock.AwaitAlarms(t, 1)
		clock.Advance(step.wait - time.Nanosecond)
		run(t, "pub", "--url", url, fmt.Sprint("@id=marker", i))
		clock.Advance(time.Nanosecond)
		subscriber.out.await(t, `"@id":"`+step.id+`".*\n`)
	}
	publisher.exits(0)
	if got, want := idsIn(t, subscriber.out.String()), "a marker0 b marker1 c"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	wantIn(t, subscriber.out.String(), `"@time":"2026-01-05T08:00:10Z"`)
}

func TestPubWarnsWhenThereIsNothingToPaceBy(t *testing.T) {
	c := start(t, "pub", "--url", serve(t), "--pace", write(t, "a.csv", "at,n\n5,1\n6,2\n")).exits(0)
	wantIn(t, c.err.String(), "a.csv:2:1: warning: this event has no time to pace by")
	wantIn(t, c.out.String(), `{"accepted":2}`)
}

func TestClientsSayWhenNothingListens(t *testing.T) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	socket.Close()
	for _, name := range []string{"pub", "sub"} {
		c := start(t, name, "--url", "http://user:hidden@"+socket.Addr().String(), "a=1").exits(1)
		if wantIn(t, c.err.String(), "cannot connect to http://"+socket.Addr().String(), "espalier serve"); strings.Contains(c.err.String(), "hidden") {
			t.Errorf("the password is in %s", c.err)
		}
	}
}

func TestPubMatchAndCheckReadTablesAndLogsFromAPipe(t *testing.T) {
	url, everything := serve(t), write(t, "all.xml", "<filter/>")
	for format, c := range map[string]struct{ pipe, want string }{
		"csv":        {"a;b\r\nx;y\r\n", `"a":"x","b":"y"`},
		"TSV":        {"a\tb\nx,1\ty\n", `"a":"x,1","b":"y"`},
		"lines":      {"{not JSON\n", `"line":"{not JSON"`},
		"text/x-log": {"up\n", `"line":"up"`},
	} {
		subscriber := subscribe(t, url, "--count", "1")
		surroundings{in: strings.NewReader(c.pipe)}.start(t, "pub", "--url", url, "--input-format", format, "-").exits(0)
		wantIn(t, subscriber.exits(0).out.String(), c.want)
		replayed := surroundings{in: strings.NewReader(c.pipe)}.start(t, "match", "--input-format", format, everything, "-")
		wantIn(t, replayed.exits(0).out.String(), c.want)
		checked := surroundings{in: strings.NewReader(c.pipe)}.start(t, "check", "--input-format", format, "-")
		wantIn(t, checked.exits(0).out.String(), `"events":1`)
	}
	wantIn(t, surroundings{in: strings.NewReader("a,b\n")}.start(t, "pub", "--url", url, "-").exits(1).err.String(), "--input-format")
	wantIn(t, start(t, "pub", "--input-format", "yaml", "-").exits(2).err.String(), "give csv, tsv, lines")
	wantIn(t, start(t, "pub", "--input-format", "csv", "a=1").exits(2).err.String(), "is for files")
}

func TestPubSendsEachRowOfALiveTable(t *testing.T) {
	url := serve(t)
	subscriber := subscribe(t, url)
	in, pipe := io.Pipe()
	publisher := surroundings{in: in}.start(t, "pub", "--url", url, "--input-format", "csv", "-")
	fmt.Fprintln(pipe, "@id,celsius")
	for _, id := range []string{"first", "second"} {
		fmt.Fprintln(pipe, id+",21.5")
		subscriber.out.await(t, id)
	}
	pipe.Close()
	wantIn(t, publisher.exits(0).out.String(), `{"accepted":2}`)
}
