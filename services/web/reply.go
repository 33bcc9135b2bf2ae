package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// The codes of faults that only HTTP has.
const (
	CodeMethodNotAllowed core.Code = "method-not-allowed"
	CodeTimeout          core.Code = "timeout"
	CodeUnsupported      core.Code = "unsupported"
	CodeUpgradeRequired  core.Code = "upgrade-required"
)

// The content types of replies.
const (
	JSON = "application/json"
	XML  = "application/xml"
)

// Status returns the HTTP status that fits an error's code. A code that it does not know is the client's fault.
func Status(err error) int {
	switch core.CodeOf(err) {
	case core.CodeUnauthenticated:
		return http.StatusUnauthorized
	case core.CodeDenied:
		return http.StatusForbidden
	case core.CodeNotFound:
		return http.StatusNotFound
	case CodeMethodNotAllowed:
		return http.StatusMethodNotAllowed
	case CodeTimeout:
		return http.StatusRequestTimeout
	case core.CodeConflict, core.CodeInUse:
		return http.StatusConflict
	case core.CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case CodeUnsupported:
		return http.StatusUnsupportedMediaType
	case CodeUpgradeRequired:
		return http.StatusUpgradeRequired
	case core.CodeRateLimited:
		return http.StatusTooManyRequests
	case core.CodeInternal, core.CodeCommitFailed:
		return http.StatusInternalServerError
	case core.CodeUnavailable, core.CodeClosed, core.CodeOverflow:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// Reply answers with status 200 and the body.
func Reply(w http.ResponseWriter, contentType string, body []byte) {
	w.Header()["Content-Type"] = []string{contentType}
	_, _ = w.Write(body) // nobody is left to tell
}

// ReplyJSON answers with status 200 and the value on one line, as package encoding/json writes it. After an
// error it has written nothing.
func ReplyJSON(w http.ResponseWriter, value any) error {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // subscriptions stay readable, and the header below keeps them from being a page
	if err := encoder.Encode(value); err != nil {
		return core.Errorf(core.CodeInternal, "cannot write the reply: %w", err)
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	Reply(w, JSON, body.Bytes())
	return nil
}

// WriteError answers with the error in JSON, and the status that fits it.
func WriteError(w http.ResponseWriter, err error) {
	WriteErrorAs(w, err, JSON, append(parser.AppendErrorJSON(nil, err), '\n'))
}

// WriteErrorAs is [WriteError] with a body of the caller's. An error in err's chain that has the method
// RetryAfter() time.Duration sets the Retry-After header.
func WriteErrorAs(w http.ResponseWriter, err error, contentType string, body []byte) {
	var passing interface{ RetryAfter() time.Duration }
	if errors.As(err, &passing) {
		w.Header().Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(passing.RetryAfter().Seconds())))))
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(Status(err))
	_, _ = w.Write(body)
}

// AppendReady appends {"ready":ID}, with which a stream says that a subscription is in force.
func AppendReady(dst []byte, subscription string) []byte {
	return append(parser.AppendStringJSON(append(dst, `{"ready":`...), subscription), '}')
}
