package httpapi

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/web"
)

// posting is the memory that a publishing request needs, kept from one to the next.
type posting struct {
	web.Batch
	limits  core.Limits
	onGuess func(core.Position, string)
	reply   [96]byte
}

var postings = sync.Pool{New: func() any {
	p := new(posting)
	p.onGuess = p.Warn
	return p
}}

func newPosting(r *http.Request, session *core.Session) *posting {
	p := postings.Get().(*posting)
	if body, ok := r.Body.(*pacedBody); ok {
		p.Budget = &body.claim
	}
	p.limits = session.Broker().Limits()
	return p
}

func (p *posting) release() {
	p.Reset()
	postings.Put(p)
}

func (p *posting) read(header http.Header, body io.Reader, formats ...core.Format) error {
	in := core.Input{ContentType: header.Get("Content-Type"), Headers: header, Limits: p.limits, Warn: p.onGuess}
	if isUpload(in, formats) {
		return p.readUpload(body, in.ContentType, formats)
	}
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
	p := newPosting(r, session)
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
	if err := p.read(r.Header, body, session.Broker().Formats()...); err != nil {
		return err
	}
	if len(p.Events) == 0 && r.ContentLength == 0 {
		return core.Errorf(core.CodeSyntax, "the request has no body; send events in XML, JSON or CSV")
	}
	if len(p.Events) == 0 && strings.HasPrefix(r.Header.Get("Content-Type"), parser.CSV.MediaType) {
		p.Warn(core.Position{Line: 1}, "the table has no row under its header; curl -d @FILE joins a file's lines, and --data-binary keeps them")
	}
	result, err := p.publish(r, session)
	if err == nil {
		web.Reply(w, web.JSON, append(p.AppendResult(p.reply[:0], result), '\n'))
	}
	return err
}
