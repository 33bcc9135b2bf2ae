package espalier_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/notification/pull"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

// BenchmarkDurableAgainstLive sends 500 bytes from one dialled publisher to three dialled subscribers: pushed,
// and then synced to the disk, consumed and acknowledged.
func BenchmarkDurableAgainstLive(b *testing.B) {
	live, durable := threeSubscribers(b, false), threeSubscribers(b, true)
	b.ReportMetric(float64(b.N)/live.Seconds(), "live-events/s")
	b.ReportMetric(float64(b.N)/durable.Seconds(), "durable-events/s")
	b.ReportMetric(live.Seconds()/durable.Seconds(), "durable/live")
}

func threeSubscribers(b *testing.B, durable bool) time.Duration {
	s, ctx := servetest.Start(b, servetest.Plan().With(pull.Pull).Configure(pebblestore.Store, "dir", b.TempDir())), b.Context()
	defer s.Close(context.Background())
	connect := func() *espalier.Client {
		c, err := espalier.Dial(ctx, s.URL)
		ct.Must(b, err)
		b.Cleanup(func() { _ = c.Close() })
		return c
	}
	var readers sync.WaitGroup
	for i := range 3 {
		var from *espalier.Subscription
		var consumer *espalier.Consumer
		if durable {
			consumer = consume(b, register(b, connect(), strconv.Itoa(i), ""))
			from = &consumer.Subscription
		} else {
			var err error
			from, err = connect().Subscribe(ctx, `<subscribe><filter/><notification><push overflow="block"/></notification></subscribe>`)
			ct.Must(b, err)
		}
		readers.Go(func() {
			for room, read := make([]core.Notification, 0, 256), 0; read < b.N; {
				got, err := from.Receive(ctx, room)
				if err != nil {
					b.Error(err)
					return
				}
				if read += len(got); durable {
					consumer.Ack(got[len(got)-1].Cursor)
				}
			}
			if durable {
				if err := consumer.Close(); err != nil {
					b.Error(err)
				}
			}
		})
	}
	publisher, event, began := connect(), servetest.Numbered(1, 500), time.Now()
	for range b.N {
		ct.Must(b, publisher.Submit(ctx, event))
	}
	_, err := publisher.Flush(ctx)
	ct.Must(b, err)
	readers.Wait()
	return time.Since(began)
}
