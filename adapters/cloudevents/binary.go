package cloudevents

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

const headerPrefix = "ce-"

// binaryReader reads the one event whose context is in the headers and whose data is the body.
type binaryReader struct {
	body io.Reader
	in   core.Input
	err  error
}

// Position has no line, since the event does not begin in the body.
func (b *binaryReader) Position() core.Position { return core.Position{File: b.in.Name} }

func (b *binaryReader) Next() (e *core.Event, err error) {
	if b.err != nil {
		return nil, b.err
	}
	if e, b.err = b.event(); b.err != nil {
		return nil, b.err
	}
	b.err = io.EOF
	return e, nil
}

func (b *binaryReader) event() (*core.Event, error) {
	converted := b.in
	converted.ContentType = onceConverted(b.in.ContentType)
	context, err := headerContext(converted)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(b.body, int64(b.in.Limits.Event)+1))
	data := payload{body: body, contentType: converted.ContentType}
	switch {
	case err != nil:
		return nil, core.Errorf(core.CodeOf(err), "cannot read the CloudEvent's data: %w", err)
	case len(body) > b.in.Limits.Event:
		return nil, b.in.Limits.EventTooLarge()
	case len(body) == 0:
		data = payload{}
	case hasSyntax(data.contentType, "json"):
		if data.body, err = io.ReadAll(parser.PlainReader(bytes.NewReader(body), b.in)); err != nil {
			return nil, err
		}
		value, err := readValue(data.body, converted)
		if err != nil {
			return nil, err
		}
		if value.Type() == core.TypeRecord {
			data = jsonPayload(value, data.contentType)
		}
	case !utf8.Valid(body) || !strings.HasPrefix(essence(data.contentType), "text/") && !hasSyntax(data.contentType, "xml"):
		data.givenAs = asBase64
	}
	return newEvent(context, data), nil
}

// onceConverted returns the type that data has in the event, where JSON is UTF-8 however it came.
func onceConverted(contentType string) string {
	if hasSyntax(contentType, "json") && strings.Contains(contentType, ";") {
		name, parameters, err := mime.ParseMediaType(contentType)
		if charset := parameters["charset"]; err == nil && charset != "" && !strings.EqualFold(charset, "utf-8") {
			parameters["charset"] = "utf-8"
			return mime.FormatMediaType(name, parameters)
		}
	}
	return contentType
}

func headerContext(in core.Input) (context attributes, err error) {
	for _, header := range slices.Sorted(maps.Keys(in.Headers)) {
		name, isAttribute := strings.CutPrefix(strings.ToLower(header), headerPrefix)
		if !isAttribute {
			continue
		}
		if name == contentTypeName { // the binding forbids it, but some senders repeat the type there
			if essence(decodeHeader(in.Headers[header][0])) != essence(in.ContentType) {
				return nil, core.Errorf(core.CodeBadStructure, "give the type of a CloudEvent's data as Content-Type, not as %s%s", headerPrefix, name)
			}
			continue
		}
		for _, value := range in.Headers[header] {
			context = append(context, text(name, decodeHeader(value)))
		}
	}
	if err := context.check(headerPrefix); err != nil || in.ContentType == "" {
		return context, err
	}
	contentType := text(contentTypeName, in.ContentType)
	if fault := faultOf(contentType); fault != "" {
		return nil, core.Errorf(core.CodeBadValue, "the CloudEvent's Content-Type %s", fault)
	}
	return append(context, contentType), nil
}

// readValue reads any JSON value, as the one member of an ordinary event: there no key stands for the envelope.
func readValue(body []byte, in core.Input) (core.Value, error) {
	const opening = `{"data":`
	shift := func(at core.Position) core.Position {
		if at.Line == 1 {
			at.Column = max(1, at.Column-len(opening))
		}
		return at
	}
	if warn := in.Warn; warn != nil {
		in.Warn = func(at core.Position, guess string) { warn(shift(at), guess) }
	}
	// Wrapping could mend a broken text, and would confuse what is said of one.
	if fault, broken := errors.AsType[*json.SyntaxError](json.Unmarshal(body, new(json.RawMessage))); broken {
		before := body[:max(0, fault.Offset-1)]
		at := core.Position{File: in.Name, Line: 1 + bytes.Count(before, []byte("\n")), Column: 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])}
		return core.Value{}, at.Errorf(core.CodeSyntax, "the CloudEvent's data is not the JSON that its Content-Type declares: %w", fault)
	}
	e, err := parser.JSON.Read(bytes.NewReader(slices.Concat([]byte(opening), body, []byte("}"))), in).Next()
	if err != nil {
		fault := core.Problems(err)[0]
		return core.Value{}, shift(fault.Position).Errorf(fault.Code, "in the CloudEvent's data: %s", fault.Message)
	}
	return e.Fields[0].Value, nil
}

// decodeHeader undoes quoting, and then one round of percent-encoding. A "%" that begins no escape stands for
// itself, since not every sender encodes.
func decodeHeader(value string) string {
	if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
		var unquoted []byte
		for i := 1; i < len(value)-1; i++ {
			if value[i] == '\\' && i < len(value)-2 {
				i++
			}
			unquoted = append(unquoted, value[i])
		}
		value = string(unquoted)
	}
	decoded := make([]byte, 0, len(value))
	for i := 0; i < len(value); i++ {
		if value[i] == '%' && i+2 < len(value) {
			if longer, err := hex.AppendDecode(decoded, []byte(value[i+1:i+3])); err == nil {
				decoded, i = longer, i+2
				continue
			}
		}
		decoded = append(decoded, value[i])
	}
	return string(decoded)
}

// percentEncode escapes spaces, all that is not printable ASCII, and the further characters.
func percentEncode(value, further string) string {
	encoded := make([]byte, 0, len(value))
	for _, c := range []byte(value) {
		if c <= ' ' || c > '~' || strings.IndexByte(further, c) >= 0 {
			encoded = fmt.Appendf(encoded, "%%%02X", c)
		} else {
			encoded = append(encoded, c)
		}
	}
	return string(encoded)
}
