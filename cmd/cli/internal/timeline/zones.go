package timeline

import (
	"fmt"
	"time"
	_ "time/tzdata" // so that zones have the same names on a machine without them

	"github.com/espalier-pubsub/espalier/core"
)

func loadZone(name string) (*time.Location, error) {
	for _, layout := range []string{"Z07:00", "Z0700", "Z07"} {
		if t, err := time.Parse(layout, name); err == nil {
			_, offset := t.Zone()
			return time.FixedZone(name, offset), nil
		}
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("--time-zone %s is not a zone: write a name such as Europe/Oslo, UTC or Local, or an offset such as +02:00", core.Quote(name))
	}
	return zone, nil
}

// inZone returns the instant at which the zone's clocks show what those of UTC show at wall. When they are
// set back they show it twice, and the first is taken unless it lies before expected.
func inZone(wall time.Time, zone *time.Location, expected time.Time) time.Time {
	if zone == time.UTC {
		return wall
	}
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(wall.Add(-24*time.Hour)), offsetAt(wall.Add(24*time.Hour))
	first, second := wall.Add(-before), wall.Add(-after)
	if before != after && offsetAt(second) == after && (offsetAt(first) != before || first.Before(expected)) {
		return second
	}
	return first
}
