package wasm

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

var (
	drop       = []byte{0x1a}
	memoryGrow = []byte{0x40, 0}
	memoryFill = []byte{opBulk, 11, 0}
	// twice calls the test twice with one less, down to zero: no loop, and no deep stack.
	twice = code([]byte{0x20, 0, opIf, typeNone}, slices.Repeat(code([]byte{0x20, 0}, i32(1), []byte{opSubtract}, i32(0), []byte{opCall, callTest}, drop), 2), []byte{opEnd})
	// deepAtFirst makes the node's number 0 into 60, when it is called by the host, which gives an event.
	deepAtFirst = code([]byte{0x20, 1, opIf, typeNone}, i32(60), []byte{0x21, 0, opEnd})
)

func TestFaultsOfAnyLanguage(t *testing.T) {
	const overTime = "longer than the limit of 40ms"
	for name, c := range map[string]struct {
		test  []byte
		words string
	}{
		"an empty loop":        {forever(), overTime},
		"a loop of host calls": {forever([]byte{0x20, 1, opCall, callLength}, drop), overTime},
		"a loop of long fills": {code(i32(255), memoryGrow, drop, forever(i32(0), i32(0), i32(16<<20), memoryFill)), overTime},
		"calls that double":    {code(deepAtFirst, twice, i32(1)), overTime},
		"a trap":               {[]byte{0x00}, "it stopped (unreachable)"},
		"a division by zero":   {code(i32(1), i32(0), []byte{0x6d}), "divide by zero"},
		"a load out of bounds": {code(i32(1<<20), []byte{0x28, 2, 0}), "out of bounds memory access"},
		"a made-up handle":     {code(i32(77), []byte{opCall, callLength}), "not of this call"},
		"too much memory":      {code(i32(1000), memoryGrow, drop, []byte{0x00}), "more memory than the limit of 32MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, saved(t, "tiny.wasm", sample{test: c.test}.assemble(), `timeout="40ms"`, ""))
			faulty, plain := s.subscribe(`<tiny/>`), s.subscribe(`<filter/>`)
			s.publish("n=1")
			s.publish("n=2")
			_, err := take(faulty)
			wantError(t, err, `<tiny> of the module "tiny.wasm" failed`, c.words)
			wantReceived(t, plain, "n=1 | n=2")
			if s.held() != 0 {
				t.Errorf("%d bytes are still held", s.held())
			}
		})
	}
}

func TestEndlessRecursion(t *testing.T) {
	s := start(t, saved(t, "tiny.wasm", sample{test: code(i32(0), i32(0), []byte{opCall, callTest})}.assemble(), patient, ""))
	faulty := s.subscribe(`<tiny/>`)
	s.publish("n=1")
	_, err := take(faulty)
	wantError(t, err, "stack overflow")
}

func TestTablesAreBounded(t *testing.T) {
	growFails := code([]byte{0xd0, 0x70}, i32(mostTableEntries+1), []byte{opBulk, 15, 0}, i32(0), []byte{opLessThan})
	s := start(t, saved(t, "tiny.wasm", sample{test: growFails}.assemble(), patient, ""))
	refused := s.subscribe(`<tiny/>`)
	s.publish("n=1")
	wantReceived(t, refused, "n=1")
}

func TestOneEventGetsLessTimeAfterEachOverrun(t *testing.T) {
	s := start(t, saved(t, "tiny.wasm", sample{test: forever()}.assemble(), `timeout="64ms"`, ""))
	for _, want := range [][]string{{"the limit of 64ms", "32ms", "16ms", "8ms", "4ms", "2ms", "2ms"}, {"the limit of 64ms"}} {
		var subscriptions []*core.Subscription
		for range want {
			subscriptions = append(subscriptions, s.subscribe(`<tiny/>`))
		}
		s.publish("n=1")
		var got []string
		for _, subscription := range subscriptions {
			got = append(got, regexp.MustCompile(`longer than (.*?ms)`).FindStringSubmatch(received(subscription))[1])
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("they were allowed %q, want %q", got, want)
		}
	}
}

func TestASlowInputFilterFailsEachPublishAlike(t *testing.T) {
	s := start(t, saved(t, "tiny.wasm", sample{test: forever()}.assemble(), `timeout="20ms"`, `<filter use="tiny-in"/>`))
	for range 2 {
		wantError(t, s.tryPublish("n=1"), "tiny-in", "longer than the limit of 20ms")
	}
}

func TestTimeCountsAgainstTheSubscription(t *testing.T) {
	s := start(t, saved(t, "tiny.wasm", sample{test: forever()}.assemble(), patient, ""))
	s.limitEvaluation(20 * time.Millisecond)
	faulty := s.subscribe(`<tiny/>`)
	s.publish("n=1")
	_, err := take(faulty)
	wantError(t, err, "<limits evaluation>")
}

const page = 64 << 10

func TestInstancesShareOneBound(t *testing.T) {
	growOrTrap := code(i32(share/page-1), memoryGrow, i32(0), []byte{opLessThan, opIf, typeNone, 0x00, opEnd}, i32(1))
	s := start(t, fmt.Sprintf(`<services><service use="sandbox" memory="%d"/></services>`, 4*share)+
		saved(t, "tiny.wasm", sample{test: growOrTrap}.assemble(), patient, ""))
	const used = `used up the 24MiB that they share`
	const idle = `<filter><ANY name="never"/><tiny/><tiny/></filter>`
	greedy, modest := s.subscribe(`<filter><ANY name="greedy"/><tiny/></filter>`), s.subscribe(`<filter><ANY name="modest"/><tiny/></filter>`)
	third := s.subscribe(idle)
	_, err := s.trySubscribe(idle)
	wantError(t, err, used)
	third.Close()
	s.subscribe(idle)

	for _, pair := range []string{"greedy=1", "greedy=2", "modest=1"} {
		s.publish(pair)
	}
	wantReceived(t, greedy, "greedy=1 | greedy=2")
	wantReceived(t, modest, "modest=1")
	s.publish("greedy=3")
	_, err = take(greedy)
	wantError(t, err, used)
}

func TestWhatNeverComesIntoForceHoldsNothing(t *testing.T) {
	tiny := saved(t, "tiny.wasm", sample{}.assemble(), patient, "")
	s := start(t, tiny)
	s.subscribe(`<subscribe name="taken"><filter/></subscribe>`)
	must(t, s.Broker().CheckSubscription(source(t, `<tiny/>`)))
	_, err := s.trySubscribe(`<subscription><tiny/><unknown/></subscription>`)
	wantError(t, err, "unknown")
	_, err = s.trySubscribe(`<subscribe name="taken"><tiny/></subscribe>`)
	wantError(t, err, "taken")
	filtering := saved(t, "tiny.wasm", sample{}.assemble(), patient, `<filter use="tiny-in"/>`)
	wantError(t, s.Reconfigure(t.Context(), architecture(filtering+`<subscribe name="taken"><tiny/></subscribe>`)), "taken")
	if s.held() != 0 {
		t.Errorf("%d bytes are held", s.held())
	}
}

func TestSubscriptionsComeAndGoWhileModulesAreReplaced(t *testing.T) {
	version := func(n int) string {
		return saved(t, "tiny.wasm", sample{test: code(i32(n), drop, []byte{0x20, 1})}.assemble(), patient, `<filter use="tiny-in"/>`)
	}
	s := start(t, version(0))
	const rounds = 30
	steady, tiny := s.subscribe(`<tiny/>`), source(t, `<tiny/>`)
	var others sync.WaitGroup
	for range 2 {
		others.Go(func() {
			for range rounds {
				passing, err := s.session.Subscribe(t.Context(), tiny)
				if _, publishErr := s.session.Publish(t.Context(), new(core.Event)); err != nil || publishErr != nil {
					t.Error(err, publishErr)
					return
				}
				passing.Close()
			}
		})
	}
	for n := range rounds {
		if err := s.Reconfigure(t.Context(), architecture(version(n+1))); err != nil {
			t.Error(err)
		}
	}
	others.Wait()
	if got, err := take(steady); len(got) != 2*rounds || s.held() != 2*share {
		t.Errorf("got %d notifications (%v), and %d bytes are held", len(got), err, s.held())
	}
}
