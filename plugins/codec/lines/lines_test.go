package lines_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/codec/lines"
)

// read returns a line of text for each event and warning, and for an error.
func read(r io.Reader, in core.Input, formats ...core.Format) string {
	var out []string
	in.Warn = func(at core.Position, warning string) { out = append(out, fmt.Sprintf("%s: %s", at, warning)) }
	for events := parser.Events(r, in, formats...); ; {
		e, err := events.Next()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				out = append(out, err.Error())
			}
			return strings.Join(out, "\n")
		}
		text := fmt.Sprint(events.Position().Line)
		for _, f := range e.Fields {
			text += " " + f.Name + "=" + f.Value.String()
		}
		out = append(out, text)
	}
}

func TestLogsAsTheyAreSaved(t *testing.T) {
	for text, want := range map[string]string{
		"a\r\n\r\n \n  b":                 "1 line=a\n4 line=  b",
		"\ufeffa\n":                       "1 line=a",
		"\xff\xfea\x00\r\x00\n\x00b\x00":  "1 line=a\n2 line=b",
		"\xe9\n\xe9x\n":                   "a.LOG:1:1: bytes that are not UTF-8 are read as U+FFFD, here and in later lines\n1 line=\ufffd\n2 line=\ufffdx",
		"\n":                              "a.LOG: the input holds no events",
		"[2026-01-05] up\n":               "1 line=[2026-01-05] up",
		"\x1b[1;32mup\x1b[0m\n":           "1 line=up",
		"\xff\xfe[\x00a\x00]\x00":         "1 line=[a]",
		"a\x00\n\x00b\x00":                "1 line=a\n2 line=b",
		"a\r\rb\r":                        "1 line=a\n3 line=b",
		strings.Repeat("\r", 2000) + "a":  "2001 line=a",
		"a\rforged\nb\rforged":            "1 line=a\rforged\n2 line=b\rforged",
		"a\n\ufeffb\n\x1a":                "1 line=a\n2 line=b",
		"\x1f\x8b\x08\n":                  "a.LOG:1:1: this is compressed with gzip; unpack it first",
		"a\nb\x00":                        "1 line=a\na.LOG:2:1: the line has zero bytes; if a part of the log is in UTF-16, as PowerShell's >> appends it, save all of it as UTF-8\n2 line=b\x00",
		"<34>up\n":                        "1 line=<34>up",
		`{"n":1}`:                         "1 n=1",
		`[ {"n":1}]`:                      "1 n=1",
		`<event><n>1</n></event>`:         "1 n=1",
		"a\n" + strings.Repeat("x", 2000): "1 line=a\na.LOG:2:1: " + core.Limits{Event: 1024}.EventTooLarge().Error(),
	} {
		ct.Equal(t, read(strings.NewReader(text), core.Input{Name: "a.LOG", Limits: core.Limits{Event: 1024}}, lines.Plain), want)
	}
}

func TestAContentTypeOutranksTheNameAndTheContent(t *testing.T) {
	ct.Equal(t, read(strings.NewReader("{}"), core.Input{Name: "a.csv", ContentType: "Text/X-Log; charset=utf-8"}, lines.Plain), "1 line={}")
	ct.Equal(t, read(strings.NewReader("a,b\nx,y"), core.Input{Name: "a.log", ContentType: "text/csv"}, lines.Plain), "2 a=x b=y")
}

func TestALineThatABrokenInputCutsIsNoEvent(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(errors.New("broken")))
	ct.Equal(t, read(broken, core.Input{Name: "a.log"}, lines.Plain), "1 line=whole\nbroken")
}

func TestPatterns(t *testing.T) {
	const patterns = `<pattern><![CDATA[^(?<level>[A-Z]+)( in (?<ms>\d+)ms)?$]]></pattern><pattern><![CDATA[(?<initial>^[A-Z])]]></pattern>`
	for _, c := range []struct{ unmatched, text, want string }{
		{"keep", "OK in 5ms\nOK\nOdd\nnoise", "1 level=OK ms=5 line=OK in 5ms\n2 level=OK line=OK\n3 initial=O line=Odd\n4 line=noise"},
		{"skip", "noise\nOK\n", "2 level=OK line=OK"},
		{"skip", "noise\n", "a.log: every line was skipped: none matches a pattern of the codec lines"},
	} {
		rig := ct.Start(t, `<codecs><codec use="lines" unmatched="`+c.unmatched+`">`+patterns+`</codec></codecs>`, lines.Codec)
		ct.Equal(t, read(strings.NewReader(c.text), core.Input{Name: "a.log"}, rig.Broker().Formats()...), c.want)
	}
}

func TestBadPatternsAreRefused(t *testing.T) {
	for parameters, want := range map[string]string{
		`><pattern>a</pattern><pattern>(b</pattern>`: `pattern 2 is not valid RE2: missing closing ) in "(b"`,
		`pattern="(?&lt;line>.)">`:                   `group named "line"`,
		`unmatched="skip">`:                          "every line would be skipped",
	} {
		ct.Refused(t, ct.Check(t, `<codecs><codec use="lines" `+parameters+`</codec></codecs>`, lines.Codec), core.CodeBadValue, want)
	}
}

func TestEveryLineComesThroughHoweverItIsRead(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		ct.Must(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		var text string
		var want []string
		for i, line := range rapid.SliceOfN(rapid.StringMatching(`[!-~é][^\r\n\x00\x1a\x1b]*`), 1, 8).Draw(t, "lines") {
			text += line + rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end")
			want = append(want, fmt.Sprintf("%d line=%s", i+1, line))
		}
		ct.Equal(t, read(iotest.OneByteReader(strings.NewReader(text)), core.Input{ContentType: lines.MediaType}, lines.Plain), strings.Join(want, "\n"))
	})
}
