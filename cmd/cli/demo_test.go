package cli_test

import (
	"bufio"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core/coretest"
)

func TestDemoFiresEverySubscriptionAndExplainsANearMiss(t *testing.T) {
	clock := coretest.NewClock(time.Unix(1767605400, 0))
	demo := surroundings{clock: hurried{clock}, brokerClock: clock}.start(t, "demo", "--listen", "127.0.0.1:0", "--format", "text", "--count", "8")
	shown := demo.exits(0).out.String()
	var fired []string
	for _, line := range regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d  (\S+)`).FindAllStringSubmatch(shown, -1) {
		fired = append(fired, line[1])
	}
	if want := "high-price break-in unpaid summary high-price summary high-price break-in"; !slices.Equal(fired, strings.Fields(want)) {
		t.Errorf("fired %s, want %s", fired, want)
	}
	wantIn(t, shown, "unpaid      order=1002 state=placed  (3.", "Why did this login to backup not fire break-in?", "· 1. repeat", "✓ 2. filter")
}

// hurried is a clock that jumps to each time that is waited for.
type hurried struct{ *coretest.Clock }

func (c hurried) AfterFunc(d time.Duration, f func()) func() {
	c.Advance(max(d, 0))
	return c.Clock.AfterFunc(0, f)
}

func TestDemoOffersCommandsThatWork(t *testing.T) {
	clock := coretest.NewClock(time.Unix(1767605400, 0)) // which stands still, so the feed publishes nothing
	demo := surroundings{clock: clock}.start(t, "demo", "--listen", "127.0.0.1:0", "--count", "1")
	demo.err.await(t, "Ctrl-C")
	var streams []*bufio.Reader
	for _, url := range regexp.MustCompile(`curl -N '(.*)'`).FindAllStringSubmatch(demo.err.String(), -1) {
		response, err := http.Get(url[1])
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		streams = append(streams, bufio.NewReader(response.Body))
	}
	publish := regexp.MustCompile(`curl (\S+) -d '(.*)'`).FindStringSubmatch(demo.err.String())
	if _, reply := request(t, "POST", publish[1], publish[2]); !strings.Contains(reply, `"accepted":1`) || len(streams) != 2 {
		t.Fatalf("%d streams, and the reply %s", len(streams), reply)
	}
	wantIn(t, demo.exits(0).out.String(), `{"subscription":"high-price"`, "MINE")
	for _, stream := range streams {
		all, _ := stream.ReadString(0)
		wantIn(t, all, "MINE")
	}
}
