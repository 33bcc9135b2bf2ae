//go:build unix

package main

import (
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

// BenchmarkQueue compares the rate through a queue of the cluster with that of one service on its own disk.
func BenchmarkQueue(b *testing.B) {
	e := start(b)
	e.stream()
	urls := []string{startAlone(b), e.url(e.leader()), e.url(besides(nodes, e.leader()))}
	var took [3]time.Duration
	for b.Loop() {
		for i, url := range urls {
			took[i] += passThroughQueue(b, url)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[0].Seconds()/took[1].Seconds(), "leader/alone")
	b.ReportMetric(took[0].Seconds()/took[2].Seconds(), "follower/alone")
}

func startAlone(b *testing.B) (url string) {
	self, err := os.Executable()
	ct.Must(b, err)
	e, alone := &example{t: b, output: new(ct.Log)}, exec.Command(self, asNode, "--listen", "127.0.0.1:0", "--data", b.TempDir())
	alone.Env, alone.Stderr = append(os.Environ(), asProgram+"=1"), e.output
	lifeline, err := alone.StdinPipe()
	ct.Must(b, err)
	ct.Must(b, alone.Start())
	b.Cleanup(func() { _ = lifeline.Close(); _ = alone.Wait() })
	e.awaitLine(`serving on \S+\n`, 0)
	return e.latest(`serving on (\S+)`)
}

func passThroughQueue(b *testing.B, url string) time.Duration {
	const senders, batches, batchSize = 4, 50, 100
	ctx := servetest.Context(b)
	client, err := espalier.Dial(ctx, url)
	ct.Must(b, err)
	defer client.Close()
	ct.Must(b, control.New(client).Subscribe(ctx, "bench", "bench"))
	consumer, err := client.Queue("bench").Consume(ctx)
	ct.Must(b, err)
	began := time.Now()
	var sending sync.WaitGroup
	defer sending.Wait()
	for range senders {
		sending.Go(func() {
			batch := make([]*core.Event, batchSize)
			for i := range batch {
				batch[i] = servetest.Numbered(i, 500)
				batch[i].Topic = "bench"
			}
			for range batches {
				if _, err := client.Publish(ctx, batch...); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	for range senders * batches * batchSize {
		n, err := consumer.Next(ctx)
		ct.Must(b, err)
		consumer.Ack(n.Cursor)
	}
	ct.Must(b, consumer.Close())
	return time.Since(began)
}
