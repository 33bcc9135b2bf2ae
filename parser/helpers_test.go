package parser_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// drain returns the events before the end or the first error.
func drain(r core.EventReader) (events []*core.Event, err error) {
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return events, nil
		}
		if err != nil {
			return events, err
		}
		events = append(events, e)
	}
}

// reading is all that came of one input.
type reading struct {
	events   []*core.Event
	warnings string
	err      error
}

// readInput reads src whole and a byte at a time, and fails if that makes a difference.
func readInput(t testing.TB, in core.Input, src string) reading {
	t.Helper()
	var both [2]reading
	for i, r := range []io.Reader{strings.NewReader(src), iotest.OneByteReader(strings.NewReader(src))} {
		got := &both[i]
		in.Warn = func(p core.Position, s string) { got.warnings += fmt.Sprintf("%s: %s\n", p, s) }
		got.events, got.err = drain(parser.Events(r, in))
	}
	whole, bytewise := both[0], both[1]
	if !slices.EqualFunc(whole.events, bytewise.events, (*core.Event).Identical) ||
		fmt.Sprint(whole.err) != fmt.Sprint(bytewise.err) || whole.warnings != bytewise.warnings {
		t.Fatalf("%.200q\nwhole:    %s %v %s\nbytewise: %s %v %s", src, describe(whole.events...), whole.err, whole.warnings,
			describe(bytewise.events...), bytewise.err, bytewise.warnings)
	}
	return whole
}

func mustRead(t testing.TB, name, src string) []*core.Event {
	t.Helper()
	got := readInput(t, core.Input{Name: name}, src)
	if got.err != nil {
		t.Fatalf("%.200q: %v", src, got.err)
	}
	return got.events
}

// describe writes events without the package's own writers: strings in quotes, untyped text in ‹›.
func describe(events ...*core.Event) string {
	var all []string
	for _, e := range events {
		var parts []string
		stamp := ""
		if !e.Time.IsZero() {
			stamp = e.Time.UTC().Format("2006-01-02T15:04:05.999999999")
		}
		for _, part := range [][2]string{
			{"id", e.ID}, {"topic", e.Topic}, {"time", stamp}, {"recipient", e.Recipient}, {"publisher", e.Publisher},
			{"contentType", e.ContentType}, {"body", string(e.Body)},
		} {
			if part[1] != "" {
				parts = append(parts, part[0]+":"+part[1])
			}
		}
		all = append(all, strings.Join(append(parts, describeFields(e.Fields)...), " "))
	}
	return strings.Join(all, " | ")
}

func describeFields(fields []core.Field) (parts []string) {
	for _, f := range fields {
		parts = append(parts, f.Name+"="+describeValue(f.Value))
	}
	return parts
}

func describeValue(v core.Value) string {
	switch v.Type() {
	case core.TypeString:
		return fmt.Sprintf("%q", v)
	case core.TypeUntyped:
		return "‹" + v.String() + "›"
	case core.TypeBytes:
		return "0x" + v.String()
	case core.TypeRecord:
		return "{" + strings.Join(describeFields(v.Fields()), " ") + "}"
	case core.TypeList:
		var items []string
		for _, item := range v.Items() {
			items = append(items, describeValue(item))
		}
		return "[" + strings.Join(items, " ") + "]"
	}
	return v.String()
}

type readCase struct{ name, src, want string }

func checkReads(t *testing.T, file string, cases []readCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { checkText(t, describe(mustRead(t, file, c.src)...), c.want) })
	}
}

func checkText(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

// faultCase is bad input with the line:column, code and some words of its error.
type faultCase struct {
	src, place string
	code       core.Code
	words      string
}

func (c faultCase) check(t *testing.T, file string, err error) {
	t.Helper()
	problem, ok := errors.AsType[*core.Error](err)
	if !ok || !strings.HasPrefix(problem.Error(), file+":"+c.place+": ") || problem.Code != c.code || !strings.Contains(problem.Message, c.words) {
		t.Errorf("%.200q\n got %s %v\nwant %s %s:%s: …%s…", c.src, core.CodeOf(err), err, c.code, file, c.place, c.words)
	}
}

func checkFaults(t *testing.T, in core.Input, cases []faultCase) {
	t.Helper()
	for _, c := range cases {
		c.check(t, in.Name, readInput(t, in, c.src).err)
	}
}
