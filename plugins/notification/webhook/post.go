package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/cloudevents"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// refusal is an answer that is not a success.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r refusal) Error() string {
	return fmt.Sprintf("the answer was %d %s", r.status, http.StatusText(r.status))
}

func (r *round) refusalOf(response answer) refusal {
	asked := response.Header.Get("Retry-After")
	seconds, _ := strconv.ParseUint(asked, 10, 31)
	wait := time.Duration(seconds) * time.Second
	if until, err := http.ParseTime(asked); err == nil {
		wait = until.Sub(r.Broker.Clock().Now())
	}
	if r.mode == nil {
		wait = min(wait, r.LongestPause)
	}
	return refusal{response.StatusCode, wait}
}

func (r *round) messages(item mailbox.Item) []cloudevents.Message {
	if item.Subscription = cmp.Or(item.Subscription, r.subscription); r.mode != nil {
		return r.mode(item.Notification)
	}
	if contentType, body := r.Encode(item); body != nil {
		return []cloudevents.Message{{Header: http.Header{"Content-Type": {contentType}}, Body: body}}
	}
	return nil
}

func (r *round) post(ctx context.Context, item mailbox.Item) error {
	if err := r.askConsent(ctx); err != nil {
		return err
	}
	for _, m := range r.messages(item) {
		m.Header.Set(cursorHeader, item.Cursor.String())
		m.Header.Set(deliveryHeader, strconv.Itoa(item.Attempt))
		switch response, err := r.exchange(ctx, http.MethodPost, m.Header, m.Body); {
		case err != nil:
			return err
		case response.StatusCode/100 == 2:
		case r.GiveUp != nil && r.GiveUp(response.StatusCode):
			r.Log.Warn("a notification was refused for good, and is dropped", "error", refusal{status: response.StatusCode})
			if item.Gap == 0 {
				item.Gap, item.Reason = 1, "the receiver refused it: "+refusal{status: response.StatusCode}.Error()
				return r.post(ctx, item)
			}
		default:
			return r.refusalOf(response)
		}
	}
	return nil
}

// answer is what counts of a response.
type answer struct {
	StatusCode int
	Header     http.Header
}

func (r *round) exchange(ctx context.Context, method string, header http.Header, body []byte) (answer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("no answer came in %s", r.Timeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, r.URL, bytes.NewReader(body))
	if err != nil {
		return answer{}, withoutURL(err)
	}
	request.Header.Set("User-Agent", "espalier")
	maps.Copy(request.Header, r.Header)
	if maps.Copy(request.Header, header); r.origin != "" {
		request.Header.Set(originHeader, r.origin)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return answer{}, withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can serve again
	return answer{response.StatusCode, response.Header}, nil
}

// withoutURL keeps a secret in the query out of logs and dead letters.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// follow takes only redirects that keep the body: after any other, a GET's success would pass for a delivery.
func (r *round) follow(next *http.Request, earlier []*http.Request) error {
	const mostRedirects = 5
	if r.mode != nil || next.Method != http.MethodPost || len(earlier) > mostRedirects {
		return http.ErrUseLastResponse
	}
	if first := earlier[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
		for name := range r.Header {
			next.Header.Del(name)
		}
	}
	next.Header.Del("Referer")
	return nil
}
