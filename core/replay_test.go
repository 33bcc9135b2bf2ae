package core_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/core"
)

func replayOf(t *testing.T, plan core.Plan, xml string) (*core.Replay, *core.Subscription, *[]string) {
	replay, err := core.NewReplay(plan)
	must(t, err)
	shown := new([]string)
	s, err := replay.Subscribe(source(t, xml), func(n core.Notification) { *shown = append(*shown, show(n)) })
	must(t, err)
	return replay, s, shown
}

func feed(t *testing.T, replay *core.Replay, e *core.Event, at time.Time) {
	e.Time = at
	_, err := replay.Publish(e)
	must(t, err)
}

func TestAReplayRunsOnEventTimeAndLetsTheClockRunOn(t *testing.T) {
	for runOn, want := range map[bool]string{true: "A1 A2+B2 A3?", false: "A1 A2+B2"} {
		replay, _, shown := replayOf(t, basics(), `<then within="1s"><is>A</is><is>B</is></then>`)
		long := time.Date(1950, 1, 1, 0, 0, 0, 0, time.UTC)
		feed(t, replay, &core.Event{ID: "A1"}, long)
		feed(t, replay, &core.Event{ID: "B1"}, long.Add(time.Second))
		for _, e := range events("A2", "B2", "A3") {
			feed(t, replay, e, time.Time{})
		}
		equal(t, replay.Now(), long.Add(time.Second))
		must(t, replay.Finish(runOn))
		equal(t, strings.Join(*shown, " "), want)
	}
}

func TestAReplaySelectsWhatALiveBrokerDoes(t *testing.T) {
	const xml = `<then within="4"><then within="2"><is>A</is><is>B</is></then><then within="3"><all/><is>C</is></then></then>`
	steps := rapid.SliceOfN(rapid.IntRange(0, 8), 1, 40)
	for seed := range 100 {
		live := start(t, basics())
		s := live.subscribe(xml)
		replay, _, shown := replayOf(t, basics(), xml)
		for i, step := range steps.Example(seed) {
			id := fmt.Sprint("ABC"[step%3:][:1], i)
			live.clock.Advance(time.Duration(step/3) * time.Millisecond)
			live.publish(id)
			feed(t, replay, &core.Event{ID: id}, live.clock.Now())
		}
		expect(t, s, strings.Join(*shown, " "))
	}
}

func TestAReplayReportsWhatEndedItsSubscription(t *testing.T) {
	replay, _, _ := replayOf(t, basics(each("boom", func(*core.Build, core.Match) { panic("on purpose") })), `<boom><all/></boom>`)
	_, err := replay.Publish(&core.Event{Time: time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)})
	refused(t, err, core.CodeBadValue, "outside the years")
	_, err = replay.Publish(&core.Event{})
	refused(t, err, core.CodeInternal, "on purpose")
}

func TestATraceShowsAnOutsidersOperatorWithNoCodeOfTheirs(t *testing.T) {
	replay, s, _ := replayOf(t, basics(), `<then within="1s"><is as="a">A</is><all><is>B</is><above step="a"/></all></then>`)
	var traces []core.Trace
	stop := s.Trace(func(trace core.Trace) { traces = append(traces, trace) })
	feed(t, replay, &core.Event{ID: "A1"}, epoch)
	feed(t, replay, &core.Event{ID: "C1"}, epoch.Add(time.Minute))
	stop()
	feed(t, replay, &core.Event{ID: "A2"}, time.Time{})
	equal(t, len(traces), 3)

	root := traces[0].Root
	equal(t, root.Label, `then within="1s"`)
	equal(t, root.State[0], core.StateTrace{Text: "[A1]", Deadline: epoch.Add(time.Second)})
	equal(t, fmt.Sprint(root.Children[0].As, len(root.Children[0].Emitted), root.Children[1].Conditions),
		`a1 [{is prefix="B" false false @id [A1] []} {above step="a" false true  [] []}]`)

	timer := traces[1]
	equal(t, fmt.Sprint(timer.Event == nil, timer.Root.Emitted[0].IDs(), timer.Root.Entries), "true [A1] 0")
	equal(t, timer.At.Time(), epoch.Add(time.Second))
}

func TestATraceShowsAReferenceTestedForEachRun(t *testing.T) {
	replay, s, shown := replayOf(t, basics(), `<then><is as="a">A</is><above step="a"/></then>`)
	var last core.Trace
	s.Trace(func(trace core.Trace) { last = trace })
	for _, e := range []*core.Event{numbered("A1", 30), numbered("A2", 10), numbered("B1", 20)} {
		feed(t, replay, e, epoch)
	}
	tried := last.Root.Children[1].Conditions[0].Tried
	equal(t, fmt.Sprint(tried[0].Run.IDs(), tried[0].Held, tried[1].Run.IDs(), tried[1].Held, *shown), "[A1] false [A2] true [A2+B1]")
}
