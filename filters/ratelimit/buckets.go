package ratelimit

import (
	"container/list"
	"log/slog"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/eventkey"
)

// bucket holds its tokens as the time at which it will be full, so that taking one and giving it back are exact.
type bucket struct {
	key    eventkey.Key
	place  *list.Element // nil in the shared bucket
	fullAt time.Time

	publish uint64 // the latest that drew on it
	taken   int    // by that publish
}

// buckets keeps only those that are not full, since a full one is the same as a new one.
type buckets struct {
	byKey  map[eventkey.Key]*bucket
	byUse  list.List
	most   int
	shared bucket // for keys that find no room: pushing out another's bucket would refill it

	overflowed *core.Counter
	log        *slog.Logger
	warnedAt   time.Time
}

func newBuckets(s *core.Setup) *buckets {
	all := &buckets{
		byKey: map[eventkey.Key]*bucket{}, most: s.Int("keys"), log: s.Logger(),
		overflowed: s.Counter("keys_overflowed_total", "Keys that found no room."),
	}
	s.Gauge("keys", "Keys that are remembered.", func() float64 { return float64(len(all.byKey)) })
	return all
}

// of returns the key's bucket, whose fullAt is not before now.
func (all *buckets) of(key eventkey.Key, now time.Time) *bucket {
	b := all.byKey[key]
	if b == nil {
		b = all.add(key, now)
	} else {
		all.byUse.MoveToBack(b.place)
	}
	if b.fullAt.Before(now) {
		b.fullAt = now
	}
	return b
}

func (all *buckets) add(key eventkey.Key, now time.Time) *bucket {
	for forgot := true; forgot && all.byUse.Len() > 0; {
		forgot = all.forgetIfFull(all.byUse.Front().Value.(*bucket), now)
	}
	if len(all.byKey) < all.most {
		b := &bucket{key: key}
		b.place, all.byKey[key] = all.byUse.PushBack(b), b
		return b
	}
	all.overflowed.Add(1)
	if now.Sub(all.warnedAt) >= time.Minute {
		all.warnedAt = now
		all.log.Warn(`there are too many values to limit each by itself, so new ones share one allowance: raise "keys"`, "keys", all.most)
	}
	return &all.shared
}

func (all *buckets) forgetIfFull(b *bucket, now time.Time) bool {
	if b.fullAt.After(now) || all.byKey[b.key] != b {
		return false
	}
	delete(all.byKey, b.key)
	all.byUse.Remove(b.place)
	return true
}
