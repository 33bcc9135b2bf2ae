package parser_test

import (
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

func TestPrintableEscapesOnlyWhatDisturbsATerminal(t *testing.T) {
	for text, want := range map[string]string{
		`søt "a" \ 'b' 日本`: `søt "a" \ 'b' 日本`,
		"a\x1b[2J\r\n":     `a\x1b[2J\r\n`,
		"\u202egpj\u009b":  `\u202egpj\u009b`,
		"caf\xe9 \ufffd":   `caf\xe9 ` + "\ufffd",
	} {
		if got := parser.Printable(text); got != want {
			t.Errorf("Printable(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestEventTextIsOneLine(t *testing.T) {
	e := &core.Event{ID: "e1", Topic: "/a", Fields: []core.Field{{Name: "note", Value: core.StringValue("x\ny")}}}
	if got, want := parser.EventText(e), `/a note="x\ny" @id=e1`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
