package lines

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

type reader struct {
	grammar
	in    core.Input
	lines *bufio.Scanner
	at    core.Position
	err   error

	found, skipped, warnedOfBytes, warnedOfZeros bool

	sawLF, onlyCR bool
}

func newReader(r io.Reader, in core.Input, g grammar) *reader {
	in.Limits = in.Limits.OrDefaults()
	if in.Warn == nil {
		in.Warn = func(core.Position, string) {}
	}
	log := &reader{grammar: g, in: in, lines: bufio.NewScanner(parser.PlainReader(r, in)), at: core.Position{File: in.Name, Column: 1}}
	log.lines.Buffer(nil, in.Limits.Event)
	log.lines.Split(log.split)
	return log
}

// split ends lines at a lone CR only in a log that has no LF. In any other, a stranger whose words are logged
// could forge a line with one.
func (r *reader) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if !r.sawLF && !r.onlyCR {
		r.sawLF = bytes.IndexByte(data, '\n') >= 0
		r.onlyCR = !r.sawLF && (atEOF || len(data) >= r.in.Limits.Event)
	}
	if r.onlyCR {
		if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
			return end + 1, data[:end], nil
		}
	}
	return bufio.ScanLines(data, atEOF)
}

func (r *reader) Position() core.Position { return r.at }

func (r *reader) Next() (*core.Event, error) {
	for r.err == nil {
		// After a failed read the scanner still offers the part of a line that it has.
		if r.at.Line++; !r.lines.Scan() || r.lines.Err() != nil {
			r.err = r.end()
		} else if line := r.text(); strings.TrimSpace(line) != "" {
			if e := r.event(line); e != nil {
				r.found = true
				return e, nil
			}
			r.skipped = true
		}
	}
	return nil, r.err
}

// colour is what a program that writes for a terminal puts round its words.
var colour = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)

// text mends a line instead of refusing it: a log quotes what strangers send, and one of them must not be able
// to stop whoever follows it.
func (r *reader) text() string {
	line := strings.TrimRight(strings.TrimLeft(r.lines.Text(), "\x1a\uFEFF"), "\x1a") // what joining files leaves behind
	if !r.warnedOfZeros && strings.Contains(line, "\x00") {
		r.warnedOfZeros = true
		r.in.Warn(r.at, "the line has zero bytes; if a part of the log is in UTF-16, as PowerShell's >> appends it, save all of it as UTF-8")
	}
	if strings.Contains(line, "\x1b") {
		line = colour.ReplaceAllString(line, "")
	}
	if !r.warnedOfBytes && !utf8.ValidString(line) {
		r.warnedOfBytes = true
		r.in.Warn(r.at, "bytes that are not UTF-8 are read as U+FFFD, here and in later lines")
	}
	return strings.ToValidUTF8(line, string(utf8.RuneError))
}

func (r *reader) end() error {
	switch err, whole := r.lines.Err(), (core.Position{File: r.in.Name}); {
	case errors.Is(err, bufio.ErrTooLong):
		return r.at.Locate(r.in.Limits.EventTooLarge())
	case err != nil:
		return err
	case !r.found && r.skipped:
		r.in.Warn(whole, "every line was skipped: none matches a pattern of the codec lines")
	case !r.found:
		r.in.Warn(whole, "the input holds no events")
	}
	return io.EOF
}
