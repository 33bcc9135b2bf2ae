package knownow

import (
	"net/http"
	"strconv"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/router"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/services/web"
)

// status is what became of a command.
type status struct {
	code int
	text string
	err  error // if it failed here
}

func success(text string) status { return status{code: http.StatusOK, text: text} }

func failure(err error) status { return status{web.Status(err), err.Error(), err} }

// headersOf returns those of the status event for a request, without its payload.
func (x *exchange) headersOf(request wire.Form, s status) wire.Form {
	line := "200 OK"
	if s.code != http.StatusOK {
		line = strconv.Itoa(s.code) + " " + http.StatusText(s.code)
	}
	return x.router.Complete(append(make(wire.Form, 0, 5),
		wire.Param{Name: wire.Status, Value: line}, wire.Param{Name: wire.RouteLocation, Value: request.Get(wire.StatusFrom)}))
}

// redirectStatus has status events go to kn_status_to. If they could not, the command must not run unanswered.
func (x *exchange) redirectStatus() error {
	written := x.form.Get(wire.StatusTo)
	if written == "" {
		return nil
	}
	to, err := x.locate(wire.StatusTo, written)
	if err != nil {
		return err
	}
	if to.offHost {
		err = router.CheckHost(x.broker, to.name)
	} else {
		err = x.router.Expect(x.r.Context(), x.session, to.name)
	}
	if err != nil {
		return core.Errorf(core.CodeOf(err), "%s: %w", wire.StatusTo, err)
	}
	x.statusTo = &to
	return nil
}

// report sends the status event of one request. One that kn_status_to does not take goes into the reply.
func (x *exchange) report(request wire.Form, s status) {
	headers := x.headersOf(request, s)
	if x.statusTo != nil && x.post(*x.statusTo, append(headers, wire.Param{Name: wire.Payload, Value: s.text})) {
		return
	}
	buffer := borrow()
	defer giveBack(buffer)
	if x.begun {
		_, _ = x.w.Write(x.appendEvent(*buffer, headers, []byte(s.text))) // nobody is left to tell
		return
	}
	x.begun = true
	body := x.appendEvent(x.appendStart(*buffer, false), headers, []byte(s.text))
	if s.err != nil {
		web.WriteErrorAs(x.w, s.err, x.contentType()[0], body)
		return
	}
	x.describeReply()
	x.w.WriteHeader(s.code)
	_, _ = x.w.Write(body)
}

func (x *exchange) post(to place, event wire.Form) (posted bool) {
	if to.offHost {
		outcome, err := x.forward(to.name, "notify", event)
		return err == nil && outcome.code < http.StatusBadRequest
	}
	return x.router.Notify(x.r.Context(), x.session, to.name, event) == nil
}

// finish answers a request whose status events have all gone elsewhere.
func (x *exchange) finish() {
	if x.begun {
		return
	}
	if x.r.ProtoMajor == 1 {
		x.w.Header().Set("Connection", "close") // some clients wait for that
	}
	x.w.WriteHeader(http.StatusNoContent)
}

// The values of headers that every reply has, which nothing changes.
var (
	plainType = []string{"text/plain; charset=utf-8"}
	htmlType  = []string{"text/html; charset=utf-8"}
	noSniff   = []string{"nosniff"}
	noStore   = []string{"no-store"}
)

func (x *exchange) contentType() []string {
	if x.simple {
		return plainType
	}
	return htmlType
}

func (x *exchange) describeReply() {
	header := x.w.Header()
	if header["Content-Type"], header["X-Content-Type-Options"] = x.contentType(), noSniff; x.r.Method != http.MethodPost {
		header["Cache-Control"] = noStore
	}
}

func (x *exchange) appendStart(dst []byte, tunnel bool) []byte {
	if x.simple {
		return dst
	}
	return wire.AppendPageStart(dst, x.path, tunnel)
}

func (x *exchange) appendEvent(dst []byte, headers wire.Form, payload []byte) []byte {
	return encoderOf(x.simple)(dst, headers, payload)
}

type encoder func(dst []byte, headers wire.Form, payload []byte) []byte

func encoderOf(simple bool) encoder {
	if simple {
		return wire.AppendSimple
	}
	return wire.AppendScript
}

// smallBuffer is the room of a borrowed buffer. Buffers are shared so that an idle tunnel holds none.
const smallBuffer = 64 << 10

var buffers = sync.Pool{New: func() any { return new(make([]byte, 0, smallBuffer)) }}

func borrow() *[]byte { return buffers.Get().(*[]byte) }

func giveBack(buffer *[]byte) { buffers.Put(buffer) }
