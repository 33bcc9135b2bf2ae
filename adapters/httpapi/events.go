package httpapi

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/web"
)

// mostWarnings bounds the reader's guesses, such as at a table's decimal sign, that one reply passes on.
const mostWarnings = 20

// posting is the memory that a publishing request needs, kept from one to the next.
type posting struct {
	web.Batch
	limits   core.Limits
	warnings []string
	unshown  int // warnings past the most
	onGuess  func(core.Position, string)
	reply    [96]byte
}

var postings = sync.Pool{New: func() any {
	p := new(posting)
	p.onGuess = p.warn
	return p
}}

func newPosting(session *core.Session) *posting {
	p := postings.Get().(*posting)
	p.limits = session.Broker().Limits()
	return p
}

func (p *posting) release() {
	p.Reset()
	p.warnings, p.unshown = nil, 0
	postings.Put(p)
}

func (p *posting) warn(at core.Position, guess string) {
	switch {
	case at.Line == 0: // that there are no events, which the count says
	case len(p.warnings) < mostWarnings:
		p.warnings = append(p.warnings, at.String()+": "+guess)
	default:
		p.unshown++
	}
}

// answer returns the result as JSON, with the reader's guesses.
func (p *posting) answer(result core.Result) []byte {
	reply := web.AppendResult(p.reply[:0], result)
	if len(p.warnings) == 0 {
		return reply
	}
	if p.unshown > 0 {
		p.warnings = append(p.warnings, "and "+strconv.Itoa(p.unshown)+" more")
	}
	reply = append(reply[:len(reply)-len("}")], `,"warnings":[`...)
	for _, warning := range p.warnings {
		reply = append(parser.AppendString(reply, warning), ',')
	}
	return append(reply[:len(reply)-len(",")], "]}"...)
}

func (p *posting) read(r *http.Request, body io.Reader, formats ...core.Format) error {
	in := core.Input{ContentType: r.Header.Get("Content-Type"), Headers: r.Header, Limits: p.limits, Warn: p.onGuess}
	return p.AddAll(parser.Events(body, in, formats...), &p.limits)
}

func (p *posting) publish(r *http.Request, session *core.Session) (core.Result, error) {
	result, err := session.Publish(r.Context(), p.Events...)
	return result, p.Locate(err)
}

func postEvents(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	if coding := r.Header.Get("Content-Encoding"); coding != "" && coding != "identity" {
		return core.Errorf(web.CodeUnsupported, "the Content-Encoding %s is not taken; send the events uncompressed", core.Quote(coding))
	}
	if r.URL.RawQuery != "" {
		if _, err := web.Query(r); err != nil {
			return err
		}
	}
	p := newPosting(session)
	defer p.release()
	body := io.Reader(r.Body)
	// A body of unknown length is measured before it is decoded, so that refusing it costs only its bytes.
	if r.ContentLength < 0 || r.ContentLength > int64(p.limits.Request) {
		whole, err := web.ReadBody(r, p.limits.Request, "request")
		if err != nil {
			return err
		}
		body = bytes.NewReader(whole)
	}
	if err := p.read(r, body, session.Broker().Formats()...); err != nil {
		return err
	}
	if len(p.Events) == 0 && r.ContentLength == 0 {
		return core.Errorf(core.CodeSyntax, "the request has no body; send events in XML, JSON or CSV")
	}
	result, err := p.publish(r, session)
	if err == nil {
		web.Reply(w, web.JSON, p.answer(result))
	}
	return err
}
