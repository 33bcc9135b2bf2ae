package parser

import (
	"bytes"
	"errors"
	"io"
	"path"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
)

// XML is the format of tuples, records and objects in XML.
var XML = builtIn(syntaxXML, "application/xml", appendEventXML)

// JSON is the format of events as JSON objects: one, an array of them, or one after another.
var JSON = builtIn(syntaxJSON, "application/json", appendEventJSON)

// CSV is the format of one event a row under a header row, with commas, semicolons, tabs or bars. It is
// only read.
var CSV = builtIn(syntaxCSV, "text/csv", nil)

type syntax uint8

const (
	syntaxUnknown syntax = iota
	syntaxXML
	syntaxJSON
	syntaxCSV
)

func builtIn(s syntax, mediaType string, write func([]byte, *core.Event) []byte) core.Format {
	return core.Format{
		Claims: func(in core.Input, head []byte) bool {
			work := openWorkspace(bytes.NewReader(head), in)
			defer work.release()
			work.detectCharset()
			return work.detectSyntax() == s
		},
		Read:      func(r io.Reader, in core.Input) core.EventReader { return newEventReader(r, in, s, nil) },
		MediaType: mediaType,
		Append:    write,
	}
}

// Events returns a reader of the events in r. The format is the first of extra that claims the input; else
// CSV, if the file's extension or the content type says so and the content is not plainly XML or JSON; else
// XML or JSON, by the content. The reader holds one event at a time, and waits for no more input than that
// event needs, unless the content type names a charset other than UTF-8, which it checks first. After an error
// it returns that error again.
func Events(r io.Reader, in core.Input, extra ...core.Format) core.EventReader {
	return newEventReader(r, in, syntaxUnknown, extra)
}

type eventReader struct {
	syntax  syntax
	extra   []core.Format
	work    *workspace
	decoder interface{ Next() (*core.Event, error) }
	foreign core.EventReader // the reader of an extra format, which is then the decoder
	start   core.Position
	err     error
}

func newEventReader(r io.Reader, in core.Input, s syntax, extra []core.Format) *eventReader {
	return &eventReader{syntax: s, extra: extra, work: openWorkspace(r, in), start: core.Position{File: in.Name}}
}

func (r *eventReader) Next() (*core.Event, error) {
	if r.decoder == nil && r.err == nil {
		r.err = r.chooseDecoder()
	}
	if r.foreign != nil {
		return r.foreign.Next()
	}
	if r.err == nil {
		var e *core.Event
		if e, r.err = r.decoder.Next(); r.err == nil {
			r.start = r.work.start
			shedSource(e, r.work.taken)
			return e, nil
		}
	}
	if r.work != nil && r.start.Line == 0 && r.work.in.Warn != nil && errors.Is(r.err, io.EOF) {
		r.work.in.Warn(r.start, "the input holds no events")
	}
	r.releaseWorkspace()
	return nil, r.err
}

func (r *eventReader) Position() core.Position {
	if r.foreign != nil {
		return r.foreign.Position()
	}
	return r.start
}

func (r *eventReader) releaseWorkspace() {
	if r.work != nil {
		r.work.release()
		r.work = nil
	}
}

func (r *eventReader) chooseDecoder() error {
	w := r.work
	if len(r.extra) > 0 {
		w.skip(0, classSpace)
		for _, format := range r.extra {
			if format.Claims != nil && format.Claims(w.in, w.data) {
				r.foreign = format.Read(w.unread(), w.in)
				r.decoder = r.foreign
				r.releaseWorkspace()
				return nil
			}
		}
	}
	if err := w.beginText(); err != nil {
		return err
	}
	if r.syntax == syntaxUnknown {
		r.syntax = w.detectSyntax()
	}
	switch r.syntax {
	case syntaxXML:
		r.decoder = &w.xml
	case syntaxJSON:
		r.decoder = &w.json
	case syntaxCSV:
		r.decoder = &csvEvents{csvScanner: csvScanner{window: &w.window}}
	default:
		if w.ended(0) {
			return w.end()
		}
		return w.unknownFormat()
	}
	return nil
}

// otherBeginnings are how texts begin that people take for events, with what to do about each.
var otherBeginnings = []struct{ start, advice string }{
	{markdownFence, "this is a Markdown code fence; remove the lines of backticks"},
	{"//", "events cannot begin with this comment; remove it"},
	{"/*", "events cannot begin with this comment; remove it"},
	{"#", "only a table, named .csv or .tsv, can begin with this comment; remove it"},
}

const markdownFence = "```"

func (w *window) unknownFormat() error {
	for _, other := range otherBeginnings {
		if w.has(0, other.start) {
			return w.syntaxf(0, "%s", other.advice)
		}
	}
	if named(mediaTypeOf(w.in.ContentType), "application/x-www-form-urlencoded") && w.at(w.skip(0, className)) == '=' {
		return w.syntaxf(0, `these are the fields of a form; send XML or JSON as the whole body, or upload files with enctype="multipart/form-data"`)
	}
	return w.expected(0, `events in XML ("<") or JSON ("{" or "["; CSV needs a name that ends in .csv or .tsv, `+
		`the content type text/csv or the flag --input-format)`)
}

// unread returns a reader of all that the window has not consumed.
func (w *window) unread() io.Reader {
	rest := w.src
	if w.readErr != nil {
		rest = failedReader{w.readErr}
	}
	return io.MultiReader(bytes.NewReader(bytes.Clone(w.data)), rest)
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

func (w *window) detectSyntax() syntax {
	if declaredSeparator(w.in) != 0 {
		if !w.plainlyMarkup() {
			w.starved = false
			return syntaxCSV
		}
	}
	switch w.consumeSpace(); w.at(0) {
	case '<':
		return syntaxXML
	case '{', '[':
		return syntaxJSON
	}
	return syntaxUnknown
}

// plainlyMarkup tells XML and JSON from a table whose first column has a name such as [id] or <5.
func (w *window) plainlyMarkup() bool {
	i := w.skip(0, classSpace)
	switch w.at(i) {
	case '<':
		c := w.at(i + 1)
		return c == '?' || c == '!' || byteClasses[c]&classNameStart != 0
	case '{':
		c := w.at(w.skip(i+1, classSpace))
		return c == '"' || c == '}'
	case '[':
		c := w.at(w.skip(i+1, classSpace))
		return c == '{' || c == ']'
	}
	return false
}

// declaredSeparator returns the separator that the input's name or type implies, or 0 if it is no table.
func declaredSeparator(in core.Input) byte {
	mediaType, extension := mediaTypeOf(in.ContentType), path.Ext(in.Name)
	switch {
	case named(extension, ".tsv"), named(extension, ".tab"), named(mediaType, "text/tab-separated-values"), named(mediaType, "text/tsv"):
		return '\t'
	case named(extension, ".csv"), named(mediaType, "text/csv"), named(mediaType, "application/csv"):
		return ','
	}
	return 0
}

// workspace is the memory that reading needs, kept from one input to the next.
type workspace struct {
	window
	xml  xmlEvents
	json jsonEvents
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func openWorkspace(r io.Reader, in core.Input) *workspace {
	w := workspaces.Get().(*workspace)
	w.reset(r, in)
	w.xml.window, w.json.window = &w.window, &w.window
	return w
}

func (w *workspace) release() {
	const largestKept = 4 * windowSize
	if cap(w.buf) > largestKept {
		return
	}
	nodes, tokens, fields := w.xml.nodes[:0], w.json.tokens[:0], w.xml.pending
	clear(fields)
	*w = workspace{window: window{buf: w.buf}}
	w.xml.nodes, w.json.tokens, w.xml.pending = nodes, tokens, fields[:0]
	workspaces.Put(w)
}
