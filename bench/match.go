package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"quamina.net/go/quamina"

	"github.com/espalier-pubsub/espalier/core"
)

// match100k takes one event at a time from its bytes to the numbers of the subscriptions that it matches. Ours is a
// whole publish to a broker of the standard configuration.
var match100k = libraryWorkload("match-100k", "JSON events matched a second")

const (
	matchSubscriptions = 100_000
	matchEvents        = 200_000
)

// matchRound holds both sides to the same matches for every event.
func matchRound(samples []sample, match func(json []byte) ([]int, error)) round {
	return repeated(matchEvents, func(turn int) error {
		s := &samples[turn%len(samples)]
		matches, err := match(s.json)
		if slices.Sort(matches); err == nil && !slices.Equal(matches, s.matches) {
			err = fmt.Errorf("%s matched the subscriptions %v, not %v", s.json, slices.Clone(matches), s.matches)
		}
		return err
	})
}

func loadEspalierMatcher(ctx context.Context, s settings) (round, error) {
	broker, err := startEmbedded(ctx)
	if err != nil {
		return nil, err
	}
	patterns, samples := makePatterns(s.populated(matchSubscriptions))
	var matches []int
	for i, p := range patterns {
		document := "<filter>" + strings.Join(p.write(`<EQ name=%q value=%q/>`, `<PF name=%q value=%q/>`), "") + "</filter>"
		if _, err := broker.subscribe(ctx, document, func(*core.Tx, core.Notification) { matches = append(matches, i) }); err != nil {
			return nil, err
		}
	}
	var d decoder
	one := make([]*core.Event, 1)
	return matchRound(samples, func(json []byte) (_ []int, err error) {
		matches = matches[:0]
		if one[0], err = d.decode(json); err == nil {
			_, err = broker.Publish(ctx, one...)
		}
		return matches, err
	}), nil
}

// loadQuamina leaves the deletion of patterns off, which is its faster setting.
func loadQuamina(_ context.Context, s settings) (round, error) {
	q, err := quamina.New()
	if err != nil {
		return nil, err
	}
	patterns, samples := makePatterns(s.populated(matchSubscriptions))
	for i, p := range patterns {
		if err := q.AddPattern(i, "{"+strings.Join(p.write(`%q:[%q]`, `%q:[{"prefix":%q}]`), ",")+"}"); err != nil {
			return nil, err
		}
	}
	var matches []int
	return matchRound(samples, func(json []byte) ([]int, error) {
		found, err := q.MatchesForEvent(json)
		matches = matches[:0]
		for _, number := range found {
			matches = append(matches, number.(int))
		}
		return matches, err
	}), nil
}
