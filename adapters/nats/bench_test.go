package nats_test

import (
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/brokertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// BenchmarkArrival is for profiling a native message's way to one subscriber. Its figures include the embedded
// server and the publisher; bench/ compares the rate with that of bare NATS.
func BenchmarkArrival(b *testing.B) {
	const burst = 2000
	server := brokertest.NATS(b)
	f, publisher := farOf(server), connect(b, server)
	s := f.Start(b, f.Dispatcher()).Subscribe(`<filter><EQ name="symbol" value="ACME"/><GT name="price" value="100"/></filter>`)
	quote := []byte(`{"n":1000000000,"symbol":"ACME","price":101.5,"venue":"XNYS","note":"` + strings.Repeat("x", 430) + `"}`)
	room := make([]core.Notification, 0, burst)
	b.ReportAllocs()
	b.ResetTimer()
	for left := b.N; left > 0; left -= burst {
		for range min(left, burst) {
			if err := publisher.Publish("quotes", quote); err != nil {
				b.Fatal(err)
			}
		}
		for awaited := min(left, burst); awaited > 0; {
			received, err := s.Receive(b.Context(), room)
			ct.Must(b, err)
			awaited -= len(received)
		}
	}
}
