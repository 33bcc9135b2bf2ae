package core_test

import (
	"math/rand/v2"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

func TestRecentKeepsItsWindowAndNoMoreThanTwice(t *testing.T) {
	const keys = 40
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		window, puts := 1+random.IntN(8), 0
		recent, latest := core.NewRecent[int, int](window), map[int]int{} // each value is the number of its Put
		for range 300 {
			switch key, choice := random.IntN(keys), random.IntN(100); {
			case choice == 0:
				recent.Clear()
				clear(latest)
			case choice < 20:
				recent.Delete(key)
				delete(latest, key)
			default:
				puts++
				recent.Put(key, puts)
				latest[key] = puts
			}
			held := 0
			for key := range keys {
				got, known := recent.Get(key)
				want, put := latest[key]
				if known && (!put || got != want) || !known && put && want > puts-window {
					t.Fatalf("seed %d: after %d puts, key %d has %d (%t), want %d (%t)", seed, puts, key, got, known, want, put)
				}
				if known {
					held++
				}
			}
			equal(t, held <= 2*window, true)
		}
	}
}
