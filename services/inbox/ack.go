package inbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/web"
)

// verdict is the body of an ack or a nack.
type verdict struct {
	Cursor  *string
	Cursors []string
	Reason  string
	Delay   json.RawMessage // milliseconds, or a string with a unit
}

func readVerdict(r *http.Request, session *core.Session) (v verdict, cursors []core.Cursor, err error) {
	const expected = `expected {"cursor":"…"} or {"cursors":["…"]}`
	if _, err := web.Query(r); err != nil {
		return v, nil, err
	}
	body, err := web.ReadText(r, session.Broker().Limits().Subscription, "subscription")
	if err != nil {
		return v, nil, err
	}
	decoder := json.NewDecoder(parser.PlainReader(bytes.NewReader(body), core.Input{}))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&v)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return v, nil, core.Errorf(core.CodeSyntax, "%s, but found a JSON %s before byte %d", expected, mistyped.Value, mistyped.Offset)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return v, nil, core.Errorf(core.CodeSyntax, "%s: %s", expected, core.Quote(err.Error()))
	} else if _, err := decoder.Token(); !errors.Is(err, io.EOF) || (v.Cursor == nil) == (v.Cursors == nil) {
		return v, nil, core.Errorf(core.CodeBadStructure, "%s, and nothing else", expected)
	}
	if v.Cursor != nil {
		v.Cursors = []string{*v.Cursor}
	}
	for _, text := range v.Cursors {
		cursors = append(cursors, core.ParseCursor(text))
	}
	return v, cursors, nil
}

func postAck(w http.ResponseWriter, r *http.Request, session *core.Session, path string) error {
	v, cursors, err := readVerdict(r, session)
	if err != nil {
		return err
	}
	if v.Reason != "" || v.Delay != nil {
		return core.Errorf(core.CodeUnknownParameter, `"reason" and "delay" are for a nack`)
	}
	request := Request{Op: Settle, Path: path, Cursors: cursors}
	if v.Cursor != nil {
		request.Op = Ack
	}
	return answer(w, r, session, request)
}

func postNack(w http.ResponseWriter, r *http.Request, session *core.Session, path string) error {
	v, cursors, err := readVerdict(r, session)
	if err != nil {
		return err
	}
	request := Request{Op: Reject, Path: path, Cursors: cursors, Reason: v.Reason}
	if v.Delay != nil {
		if request.Duration, err = core.ParseDuration(string(bytes.Trim(v.Delay, `"`))); err != nil {
			return core.Errorf(core.CodeBadValue, "delay: %w", err)
		}
	}
	return answer(w, r, session, request)
}

func answer(w http.ResponseWriter, r *http.Request, session *core.Session, request Request) error {
	_, err := Do(r.Context(), session, request)
	if err == nil {
		web.Reply(w, web.JSON, []byte(`{"ok":true}`+"\n"))
	}
	return err
}
