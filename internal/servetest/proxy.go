package servetest

import (
	"bytes"
	"io"
	"net/http/httputil"
	"net/url"
)

// Forward sends a proxy's request on to a target, with its body read first, as nginx does. Left to itself, Go's
// proxy may still be reading the body when a quick reply closes it, and then it breaks off that reply.
func Forward(r *httputil.ProxyRequest, target *url.URL) {
	r.SetURL(target)
	if r.Out.Body != nil {
		body, _ := io.ReadAll(r.Out.Body) // one that is cut short fails for its length
		r.Out.Body = io.NopCloser(bytes.NewReader(body))
	}
}
