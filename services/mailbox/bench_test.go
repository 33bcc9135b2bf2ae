package mailbox_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

const (
	bodySize = 500
	inFlight = 1024
)

// BenchmarkOneToThree publishes to three mailboxes on the disk of the temporary directory, and ends when
// all is acknowledged. "x-file" is its rate over that of a file to which the bodies are appended, with a
// sync for each 1,024.
func BenchmarkOneToThree(b *testing.B) {
	noise := make([]byte, inFlight*bodySize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, batch := range []int{1, 64} {
		b.Run(fmt.Sprintf("batch=%d", batch), func(b *testing.B) {
			dir := b.TempDir()
			s, err := pebblestore.Open(dir, pebblestore.Options{})
			ct.Must(b, err)
			r := start(b, s)
			var consumers sync.WaitGroup
			problems := make([]error, 3)
			for i, name := range []string{"a", "b", "c"} {
				box := r.open(name, mailbox.Options{})
				consumers.Go(func() { problems[i] = consume(box, b.N) })
			}
			b.ReportAllocs()
			b.ResetTimer()
			window := make([]core.Receipt, inFlight/batch)
			for n := 0; n < b.N; n += batch {
				slot := &window[n/batch%len(window)]
				_, err := slot.Wait(ctx)
				ct.Must(b, err)
				events := numbered("abc", n+1, min(n+batch, b.N))
				for i, e := range events {
					e.Body = noise[(n+i)%inFlight*bodySize:][:bodySize]
				}
				*slot = r.session.Submit(ctx, events...)
			}
			consumers.Wait()
			b.StopTimer()
			ct.Must(b, errors.Join(problems...))
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
			b.ReportMetric(appendToFile(b, dir, noise).Seconds()/b.Elapsed().Seconds(), "x-file")
		})
	}
}

// consume reads in order, and acknowledges the latest cursor from another goroutine.
func consume(box *mailbox.Box, total int) (err error) {
	reader, err := box.Read(core.Cursor{})
	if err != nil {
		return err
	}
	latest, acked := make(chan core.Cursor, 1), make(chan error)
	go func() {
		var err error
		for cursor := range latest {
			err = errors.Join(err, box.Ack(ctx, cursor))
		}
		acked <- err
	}()
	defer func() { close(latest); err = errors.Join(err, <-acked) }()
	for next := 1; next <= total; {
		items, err := reader.Receive(ctx, inFlight)
		if err != nil {
			return err
		}
		for _, item := range items {
			if item.Gap != 0 || idOf(item) != next {
				return fmt.Errorf("got %s, want %d", show([]mailbox.Item{item}), next)
			}
			next++
		}
		select {
		case <-latest:
		default:
		}
		latest <- items[len(items)-1].Cursor
	}
	return nil
}

func appendToFile(b *testing.B, dir string, bodies []byte) time.Duration {
	file, err := os.Create(filepath.Join(dir, "plain"))
	ct.Must(b, err)
	defer file.Close()
	began := time.Now()
	for n := 0; n < b.N; n += inFlight {
		_, err := file.Write(bodies[:min(b.N-n, inFlight)*bodySize])
		ct.Must(b, errors.Join(err, file.Sync()))
	}
	return time.Since(began)
}
