package knownow

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/router"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/plugins/notification/webhook"
)

const (
	// forwardedHeader marks a request that is not forwarded again, so two routers cannot pass one back and forth.
	forwardedHeader = "Kn-Forwarded"
	forwardTimeout  = 30 * time.Second
	mostAnswer      = 64 << 10
)

// forward has the router that owns a topic run a command, and returns its status. The client's credentials stay
// here.
func (x *exchange) forward(topicURL, method string, form wire.Form) (status, error) {
	if err := router.CheckHost(x.broker, topicURL); err != nil {
		return status{}, err
	}
	if x.r.Header[forwardedHeader] != nil {
		return status{code: http.StatusLoopDetected, text: "the request was forwarded here, and " + core.Quote(topicURL) + " is not on this router either"}, nil
	}
	form = form.Without(wire.StatusTo, wire.StatusFrom).With(wire.Param{Name: wire.Method, Value: method}, wire.Param{Name: wire.ResponseFormat, Value: "simple"})
	if written := form.Get(wire.To); written != "" && form.Get(wire.From) == topicURL { // a topic here is a URL there
		to, err := x.locate(wire.To, written)
		if err != nil {
			return status{}, err
		}
		if !to.offHost {
			form = form.With(wire.Param{Name: wire.To, Value: x.base() + to.name})
		}
	}
	ctx, cancel := context.WithTimeout(x.r.Context(), forwardTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, topicURL, strings.NewReader(form.Encode()))
	if err != nil {
		return status{}, err
	}
	request.Header.Set("Content-Type", wire.FormType)
	request.Header.Set(forwardedHeader, "1")
	request.Close = true
	response, err := webhook.Client(x.broker).Do(request)
	if err != nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return status{code: http.StatusBadGateway, text: "cannot forward the request to " + core.Quote(topicURL) + ": " + err.Error()}, nil
	}
	defer func() { _ = response.Body.Close() }()
	return statusOf(response), nil
}

// statusOf reads the status event of another router's reply, or else goes by its HTTP status.
func statusOf(response *http.Response) status {
	s := status{code: response.StatusCode, text: "the other host answered " + strconv.Itoa(response.StatusCode)}
	answer, _ := io.ReadAll(io.LimitReader(response.Body, mostAnswer)) // the HTTP status stands without it
	if event, _, _ := wire.CutSimple(answer); event.Has(wire.Status) {
		s.text = event.Get(wire.Payload)
	}
	switch {
	case s.code >= http.StatusOK && s.code < http.StatusMultipleChoices:
		s.code = http.StatusOK
	case s.code == http.StatusUnauthorized: // or the client would be asked for credentials that are not passed on
		s.code = http.StatusForbidden
	case s.code < http.StatusBadRequest || http.StatusText(s.code) == "":
		s.code = http.StatusBadGateway
	}
	return s
}
