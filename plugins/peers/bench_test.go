package peers_test

import (
	"fmt"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// BenchmarkDelivery times a 500-byte event from its publish to a subscriber so many links away. The stores are in memory.
func BenchmarkDelivery(b *testing.B) {
	for links := range 3 {
		b.Run(fmt.Sprint("links=", links), func(b *testing.B) {
			source := newSite(b)
			last := source
			for range links {
				next := newSite(b)
				last.dial(next)
				last = next
			}
			inbox := last.subscribe(on("/t"))
			source.ready(links, min(links, 1))
			const batch = 2048
			body, room := make([]byte, 500), make([]core.Notification, 0, batch)
			b.ResetTimer()
			for left := b.N; left > 0; left -= batch {
				events := make([]*core.Event, min(left, batch))
				for i := range events {
					events[i] = &core.Event{Topic: "/t", Body: body}
				}
				source.send(events...)
				for got := 0; got < len(events); {
					taken, err := inbox.Receive(b.Context(), room)
					ct.Must(b, err)
					got += len(taken)
				}
			}
		})
	}
}
