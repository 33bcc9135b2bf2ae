package wasm

import (
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

var nativeRanks = core.Predicate{Tag: "native", Standalone: true, New: func(*core.Build) (core.Condition, error) {
	return core.Condition{Holds: func(e *core.Event) bool {
		order, ok := e.Get("a").Compare(e.Get("b"))
		return ok && order > 0
	}}, nil
}}

// BenchmarkPublish compares a publish that one predicate tests, in a Go module and compiled in.
func BenchmarkPublish(b *testing.B) {
	fields := []core.Field{{Name: "a", Value: core.IntValue(1)}, {Name: "b", Value: core.IntValue(2)}}
	measure := func(subscription string) time.Duration {
		s := start(b, probe(b, patient, ""), nativeRanks)
		tested := s.subscribe(subscription)
		began := time.Now()
		for range b.N {
			if _, err := s.session.Publish(b.Context(), &core.Event{Fields: fields}); err != nil {
				b.Fatal(err)
			}
		}
		taken := time.Since(began)
		wantReceived(b, tested, "")
		return taken
	}
	module, native := measure(`<ranks order="1"/>`), measure(`<native/>`)
	b.ReportMetric(float64(module)/float64(b.N), "ns/op")
	b.ReportMetric(float64(module)/float64(native), "x-native")
}

// BenchmarkSubscribe shows what a subscription's own instance of a Go module costs.
func BenchmarkSubscribe(b *testing.B) {
	s := start(b, probe(b, patient, ""))
	for b.Loop() {
		s.subscribe(`<ranks order="1"/>`).Close()
	}
}
