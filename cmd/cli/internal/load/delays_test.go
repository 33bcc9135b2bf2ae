package load

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestPercentilesOfMergedDelaysAreWithinOnePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var halves [2]Delays
		exact := make([]time.Duration, 1+random.IntN(500))
		for i := range exact {
			exact[i] = time.Duration(random.Int64N(1 << random.IntN(52)))
			halves[random.IntN(2)].Add(exact[i])
		}
		halves[0].Merge(&halves[1])
		slices.Sort(exact)
		for _, percent := range []float64{50, 90, 99.9, 100} {
			want := exact[int(math.Ceil(float64(len(exact))*percent/100))-1]
			if got := halves[0].Percentile(percent); got < want || got > want+want/100+1 {
				t.Fatalf("p%v of %d is %v, not %v", percent, len(exact), got, want)
			}
		}
	}
}

func TestTheLongestDurationHasABucket(t *testing.T) {
	var d Delays
	if d.Add(math.MaxInt64); d.Longest != math.MaxInt64 {
		t.Error(d.Longest)
	}
}
