package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/fixture"
)

var (
	httpPosts = postsWorkload("http", clientPoster)
	// httpBare spends less on making requests, so more of the time is the servers'.
	httpBare = postsWorkload("http-bare", socketPoster)
)

const (
	postRequests    = 96_000
	postParts       = 4
	postConnections = 16
	firstPost       = 100_000_000 // so that all the ids are as long
)

// postedQuote has room for a longer id, and as many bytes as the fixture.
var postedQuote = strings.NewReplacer("q-10420", strconv.Itoa(firstPost), "today", "now").Replace(fixture.QuoteXML)

// poster opens one connection, over which post sends a body of the length of postedQuote and awaits a 200.
type poster func(ctx context.Context, url string) (post func(body []byte) error, stop func(), err error)

func postsWorkload(name string, open poster) workload {
	return workload{name: name, unit: "requests a second", parts: postParts, prepare: func(ctx context.Context, lab *lab) ([]side, error) {
		espalierURL, emptyURL, err := lab.startBoth(ctx, espalierServer, emptyServer)
		return pair(postsRound(espalierURL, open, fanoutSubscribers), emptyPeer, postsRound(emptyURL, open, 0)), err
	}}
}

// postsRound counts the time until every request is answered and each subscriber has had every event.
func postsRound(url string, open poster, subscribers int) round {
	return func(ctx context.Context, scale float64) (float64, error) {
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		total := int(postRequests * scale)
		a := newAudience(subscribers, float64(total), fail)
		for i := range subscribers {
			stop, err := espalierBroker(url).listen(ctx, quoteFilter, postReceiver(a.counter(i)), fail)
			if err != nil {
				return 0, err
			}
			defer stop()
		}
		var posting sync.WaitGroup
		began := time.Now()
		for connection := range postConnections {
			posting.Go(func() {
				if err := postShare(ctx, url, open, connection, total); err != nil {
					fail(err)
				}
			})
		}
		posting.Wait()
		err := a.await(ctx, a.total)
		return float64(total) / time.Since(began).Seconds(), err
	}
}

// postShare posts the events whose numbers leave a connection's number as their remainder.
func postShare(ctx context.Context, url string, open poster, connection, total int) error {
	post, stop, err := open(ctx, url)
	if err != nil {
		return err
	}
	defer stop()
	body, idAt := []byte(postedQuote), strings.Index(postedQuote, strconv.Itoa(firstPost))
	for number := connection; number < total && err == nil; number += postConnections {
		strconv.AppendInt(body[:idAt], int64(firstPost+number), 10)
		err = post(body)
	}
	return err
}

// postReceiver wants each connection's events in their order. Between connections there is none.
func postReceiver(count func(number uint64, whole bool)) func(*core.Event) {
	var had [postConnections]uint64
	var total uint64
	return func(e *core.Event) {
		id, err := strconv.ParseUint(e.ID, 10, 64)
		number := id - firstPost
		from := &had[number%postConnections]
		count(total, err == nil && number/postConnections == *from && len(e.Fields) == quoteAttributes)
		*from++
		total++
	}
}

func clientPoster(ctx context.Context, url string) (func([]byte) error, func(), error) {
	transport := &http.Transport{MaxConnsPerHost: 1, DisableCompression: true}
	return func(body []byte) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/events", bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/xml")
		return finish(transport.RoundTrip(request))
	}, transport.CloseIdleConnections, nil
}

func socketPoster(ctx context.Context, url string) (func([]byte) error, func(), error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(url, "http://"))
	if err != nil {
		return nil, nil, err
	}
	stop := func() { _ = conn.Close() }
	context.AfterFunc(ctx, stop)
	const head = "POST /v1/events HTTP/1.1\r\nHost: %s\r\nContent-Type: application/xml\r\nContent-Length: %d\r\n\r\n%s"
	request, replies := fmt.Appendf(nil, head, conn.RemoteAddr(), len(postedQuote), postedQuote), bufio.NewReader(conn)
	return func(body []byte) error {
		copy(request[len(request)-len(body):], body)
		if _, err := conn.Write(request); err != nil {
			return err
		}
		return finish(http.ReadResponse(replies, nil))
	}, stop, nil
}

// finish reads a reply to its end, and fails unless it is a 200.
func finish(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		said, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, said)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
