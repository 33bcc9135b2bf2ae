package knownow

import (
	"cmp"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/router"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Routes implements [web.Router].
func (s *server) Routes() (routes []web.Route) {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		for _, path := range []string{s.path, s.path + "/"} {
			routes = append(routes, web.Route{Pattern: method + " " + path, Handle: s.handle})
		}
	}
	routes = append(routes, web.Route{Pattern: "GET /v1/knownow", Admin: true, Handle: s.whereabouts})
	return append(routes, s.static...)
}

// exchange is one HTTP request and its reply. A batch has several commands in one exchange.
type exchange struct {
	*server
	w       http.ResponseWriter
	r       *http.Request
	session *core.Session
	limits  core.Limits
	form    wire.Form

	simple   bool   // the format of events in the reply, else js
	statusTo *place // where status events go, if not into the reply
	begun    bool
}

func (s *server) handle(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	select {
	case <-s.restored:
	case <-r.Context().Done():
		return web.ErrShuttingDown
	}
	x := &exchange{server: s, w: w, r: r, session: session, limits: s.broker.Limits()}
	err := x.read()
	method := x.method()
	if err == nil && slices.Contains(pages, method) {
		x.servePage(method)
		return nil
	}
	err = cmp.Or(err, x.checkIntent())
	if err == nil && isTunnel(method, x.form) {
		if err = x.tunnel(); err == nil {
			return nil
		}
	}
	if fault := x.redirectStatus(); err == nil {
		err = fault
	}
	switch {
	case err != nil:
		x.report(x.form, failure(err))
	case method == "batch":
		x.batch()
	default:
		x.report(x.form, x.run(method, x.form))
	}
	x.finish()
	return nil
}

// read leaves in the form whatever it could read, even if it fails.
func (x *exchange) read() error {
	text := x.r.URL.RawQuery
	var problem error
	if len(x.r.RequestURI) > x.maxLine {
		problem = router.OverLimit("the length of the request's path and query", "maxLine", core.FormatSize(x.maxLine))
	}
	if x.r.Method == http.MethodPost {
		body, err := x.body()
		if problem = cmp.Or(problem, err); text == "" {
			text = body
		} else {
			text += "&" + body
		}
	}
	var err error
	x.form, err = wire.ParseForm(text, &x.limits)
	format := x.form.Get(wire.ResponseFormat)
	if x.simple = format == "simple"; !x.simple && format != "" && format != "js" {
		x.simple, err = true, cmp.Or(err, core.Errorf(core.CodeBadValue, `%s is %s, and must be "simple" or "js"`, wire.ResponseFormat, core.Quote(format)))
	}
	return cmp.Or(problem, err)
}

func (x *exchange) body() (string, error) {
	if declared := x.r.Header.Get("Content-Type"); declared != "" && declared != wire.FormType {
		// A browser sends a string as text/plain.
		if kind, _, _ := mime.ParseMediaType(declared); kind != wire.FormType && kind != "text/plain" {
			return "", core.Errorf(web.CodeUnsupported, "the request is %s, and must be %s", core.Quote(declared), wire.FormType)
		}
	}
	if size := x.r.ContentLength; size >= 0 && size <= smallBuffer && size <= int64(x.limits.Request) {
		buffer := borrow()
		defer giveBack(buffer)
		if _, err := io.ReadFull(x.r.Body, (*buffer)[:size]); err != nil {
			return "", core.Errorf(core.CodeOf(err), "cannot read the request: %w", err)
		}
		return string((*buffer)[:size]), nil
	}
	body, err := web.ReadBody(x.r, x.limits.Request, "request")
	return string(body), err
}

func (x *exchange) method() string {
	switch method := x.form.Get(wire.Method); {
	case method != "":
		return method
	case x.r.Method == http.MethodPost:
		return "notify"
	case len(x.form) == 0:
		return "help"
	}
	return "route"
}

// checkIntent refuses a command that may not be the user's wish. The listener lets a link from any site
// through, and here a GET can change things.
func (x *exchange) checkIntent() error {
	if x.r.Method == http.MethodHead {
		return core.Errorf(web.CodeMethodNotAllowed, "a command takes GET or POST, not HEAD")
	}
	if site := x.r.Header["Sec-Fetch-Site"]; len(site) > 0 && strings.HasSuffix(site[0], "-site") &&
		x.r.Header.Get("Sec-Fetch-Dest") == "document" && x.r.Header.Get("Origin") == "" {
		return core.Errorf(core.CodeDenied, "a link from another site cannot give the router a command")
	}
	return nil
}

// batch runs each request of a batch, whatever became of those before it.
func (x *exchange) batch() {
	count := 0
	for _, p := range x.form {
		if p.Name == wire.Batch {
			count++
		}
	}
	x.report(x.form, success("a batch of "+strconv.Itoa(count)))
	for _, p := range x.form {
		if p.Name != wire.Batch {
			continue
		}
		form, err := wire.ParseForm(p.Value, &x.limits)
		method := cmp.Or(form.Get(wire.Method), "notify")
		if err == nil && (slices.Contains(pages, method) || method == "batch" || isTunnel(method, form)) {
			err = core.Errorf(core.CodeBadStructure, "%s cannot stand in a batch, as it needs a reply of its own", describe(method, form))
		}
		if err != nil {
			x.report(form, failure(err))
		} else {
			x.report(form, x.run(method, form))
		}
	}
}

func describe(method string, form wire.Form) string {
	if isTunnel(method, form) {
		return "a tunnel"
	}
	return wire.Method + "=" + method
}
