package load

import (
	"math"
	"time"
)

// growth is the ratio between the bounds of neighbouring buckets.
const growth = 1.01

// Delays counts any number of durations in a fixed space. The zero Delays is empty.
type Delays struct {
	Count   int
	Longest time.Duration
	buckets [4400]int // enough for the longest Duration
}

// Add counts one more.
func (d *Delays) Add(delay time.Duration) {
	d.Count, d.Longest = d.Count+1, max(d.Longest, delay)
	d.buckets[int(math.Log(float64(max(delay, 1)))*perLog)]++
}

var perLog = 1 / math.Log(growth)

// Merge counts all that another has counted.
func (d *Delays) Merge(other *Delays) {
	d.Count, d.Longest = d.Count+other.Count, max(d.Longest, other.Longest)
	for i, count := range &other.buckets {
		d.buckets[i] += count
	}
}

// Percentile is by nearest rank, and at most 1% too high.
func (d *Delays) Percentile(percent float64) time.Duration {
	left := int(math.Ceil(float64(d.Count) * percent / 100))
	for i, count := range &d.buckets {
		if left -= count; left <= 0 {
			return time.Duration(min(math.Pow(growth, float64(i+1)), float64(d.Longest)))
		}
	}
	return d.Longest
}
