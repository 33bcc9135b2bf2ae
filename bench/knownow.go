package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var emptyServer = server{name: "emptyhttp", module: ".", command: "./emptyhttp", serving: espalierServer.serving}

const emptyPeer = "net/http"

var (
	knNotify           = notifyWorkload("kn-notify", "/volatile")
	knNotifyPersistent = notifyWorkload("kn-notify-persistent", "/persistent")
)

const (
	notifyRequests   = 100_000
	notifyPublishers = 64 // each waits for one reply before its next request
	// knConfiguration leaves room for all the events of a round, as a persistent topic refuses what it cannot keep.
	knConfiguration = `<architecture><pack use="standard"/>
<services><service use="knownow" persistent="/persistent" retain="256MiB"/></services></architecture>`
)

// notifyWorkload posts to a topic that is routed to three tunnels. The peer gets the same requests.
func notifyWorkload(name, topic string) workload {
	return workload{name: name, unit: "requests a second", prepare: func(ctx context.Context, lab *lab) ([]side, error) {
		router := espalierServer
		router.args = []string{"serve", "--listen", "127.0.0.1:0", "--config", "knownow.xml", "--data", name}
		if err := os.WriteFile(filepath.Join(lab.dir, "knownow.xml"), []byte(knConfiguration), 0o600); err != nil {
			return nil, err
		}
		routerURL, emptyURL, err := lab.startBoth(ctx, router, emptyServer)
		return pair(notifyRound(routerURL+"/kn", topic, fanoutSubscribers), emptyPeer, notifyRound(emptyURL+"/kn", topic, 0)), err
	}}
}

// notifyRound counts the time until each tunnel has had every event.
func notifyRound(url, topic string, tunnels int) round {
	rounds := 0
	return func(ctx context.Context, scale float64) (float64, error) {
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: notifyPublishers}}
		defer client.CloseIdleConnections()
		total := int(notifyRequests * scale)
		var work sync.WaitGroup
		run := func(f func() error) {
			work.Go(func() {
				if err := f(); err != nil {
					fail(err)
				}
			})
		}
		rounds++
		for i := range tunnels {
			journal, tunnel, err := openJournal(ctx, client, url, fmt.Sprint(rounds, "-", i))
			if err != nil {
				return 0, err
			}
			defer tunnel.Close()
			err = errors.Join(command(ctx, client, url, fmt.Sprintf("do_method=route&kn_id=%d&kn_from=%s&kn_to=%s", i, topic, journal)),
				command(ctx, client, url, "do_method=clear_topic&kn_to="+topic))
			if err != nil {
				return 0, err
			}
			run(func() error { return readTunnel(tunnel, total) })
		}

		request := notifyForm(topic)
		var sent atomic.Int64
		began := time.Now()
		for range notifyPublishers {
			run(func() (err error) {
				for err == nil && sent.Add(1) <= int64(total) {
					err = command(ctx, client, url, request)
				}
				return err
			})
		}
		work.Wait()
		return float64(total) / time.Since(began).Seconds(), context.Cause(ctx)
	}
}

func notifyForm(topic string) string {
	return "do_method=notify&kn_to=" + topic + "&kn_payload=" + strings.Repeat("x", payloadSize)
}

func openJournal(ctx context.Context, client *http.Client, url, session string) (journal string, tunnel io.ReadCloser, err error) {
	journal = "/who/bench/s/" + session + "/kn_journal"
	tunnel, err = post(ctx, client, url, "do_method=route&kn_from="+journal)
	return journal, tunnel, err
}

func post(ctx context.Context, client *http.Client, url, form string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader("kn_response_format=simple&"+form))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		said, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s: %s", response.Status, said)
	}
	return response.Body, nil
}

func command(ctx context.Context, client *http.Client, url, form string) error {
	reply, err := post(ctx, client, url, form)
	if err != nil {
		return err
	}
	defer reply.Close()
	_, err = io.Copy(io.Discard, reply)
	return err
}

// readTunnel wants the status event and then so many events, each with its whole payload.
func readTunnel(tunnel io.Reader, total int) error {
	frames, end := bufio.NewReaderSize(tunnel, 256<<10), []byte("\n\n"+strings.Repeat("x", payloadSize)+"\n")
	for n := range 1 + total {
		count, err := frames.ReadSlice('\n')
		if err != nil {
			return fmt.Errorf("a tunnel ended after %d frames: %w", n, err)
		}
		size, err := strconv.Atoi(string(bytes.TrimSpace(count)))
		if err != nil {
			return err
		}
		frame, err := frames.Peek(size + 1)
		if err != nil {
			return err
		}
		if n > 0 && !bytes.HasSuffix(frame, end) {
			return fmt.Errorf("a tunnel had something other than an event: %q", frame)
		}
		_, _ = frames.Discard(size + 1) // it is buffered
	}
	return nil
}
