package parser_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

func TestPlainTextIsTheSameHoweverItWasSaved(t *testing.T) {
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
	}
	type file struct {
		lines     []string
		end, last string
		encoding  encoding.Encoding
	}
	files := rapid.Custom(func(t *rapid.T) file {
		return file{
			rapid.SliceOfN(rapid.StringMatching(`[a-z][ -~é€😀]*`), 1, 5).Draw(t, "lines"),
			rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\r\n\uFEFF"}).Draw(t, "end"),
			rapid.SampledFrom([]string{"", "\x1a"}).Draw(t, "last"),
			rapid.SampledFrom(encodings).Draw(t, "encoding"),
		}
	})
	forExamples(t, files, func(f file) {
		typed := strings.Join(f.lines, f.end) + f.last
		saved, err := f.encoding.NewEncoder().String(typed)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := parser.PlainText("f", []byte(saved)); err != nil || got != strings.Join(f.lines, "\n") {
			t.Fatalf("%q gave %q, %v", saved, got, err)
		}
		trickled, err := io.ReadAll(iotest.OneByteReader(parser.PlainReader(iotest.OneByteReader(strings.NewReader(saved)), core.Input{Name: "f"})))
		if err != nil || string(trickled) != typed {
			t.Fatalf("%q, byte by byte, gave %q, %v", saved, trickled, err)
		}
	})
}

func TestEveryReaderNamesAFileOfAnotherKind(t *testing.T) {
	for start, kind := range map[string]string{
		"\x1f\x8b\x08\x00": "gzip", "PK\x03\x04\x14\x00": "workbook", "\xd0\xcf\x11\xe0\xa1": "Excel", `{\rtf1\ansi a,b`: "rich text",
		"%PDF-1.7\n": "PDF", "ElfFile\x00\x00": "event log", "\x28\xb5\x2f\xfd": "zstd",
	} {
		want := faultCase{start, "1:1", core.CodeSyntax, kind}
		checkFaults(t, core.Input{Name: "f"}, []faultCase{want})
		checkFaults(t, core.Input{Name: "f.csv"}, []faultCase{want})
		_, err := parser.Document("f", []byte(start), core.Limits{})
		want.check(t, "f", err)
		_, err = parser.PlainText("f", []byte(start))
		want.check(t, "f", err)
	}
}

func TestUTF16ThatWasAppendedToUTF8IsNamed(t *testing.T) {
	checkFaults(t, core.Input{Name: "f"}, []faultCase{
		{"{}\n{\x00}\x00", "2:2", core.CodeSyntax, "UTF-16"},
		{"{}\n\xff\xfe{\x00}\x00", "2:1", core.CodeSyntax, "UTF-16"},
		{"<event/>\n<\x00e\x00", "2:2", core.CodeSyntax, "UTF-16"},
	})
	if _, err := parser.PlainText("f", []byte("ab\r\nc\x00")); err == nil || !strings.HasPrefix(err.Error(), "f:2: ") || !strings.Contains(err.Error(), "UTF-16") {
		t.Error(err)
	}
}

func TestAFinalCtrlZMeansNothing(t *testing.T) {
	for name, text := range map[string]string{
		"a.json": `{"n":1}`, "a.jsonl": "{\"n\":1}\r\n", "a.xml": "<event><n>1</n></event>", "a.csv": "m,n\nx,1", "quoted.csv": "m,n\nx,\"1\"",
	} {
		checkText(t, describe(mustRead(t, name, text+"\x1a")...), describe(mustRead(t, name, text)...))
	}
	if _, err := parser.Document("f", []byte("<a/>\r\n\x1a"), core.Limits{}); err != nil {
		t.Error(err)
	}
}

func TestWhatSpreadsheetsDoToCodesAndTimes(t *testing.T) {
	checkText(t, mustRead(t, "f.csv", "zip,n\n=\"007\",1")[0].Get("zip").String(), "007")
	for times, want := range map[string]string{"46156": "spreadsheet's date", "1767605400": "counts seconds", "0,1\n46156": "", "1767605400000": ""} {
		var warnings string
		in := core.Input{Name: "f.csv", Warn: func(_ core.Position, warning string) { warnings += warning }}
		if _, err := drain(parser.Events(strings.NewReader("@time,n\n"+times+",1"), in)); err != nil || !strings.Contains(warnings, want) || want == "" && warnings != "" {
			t.Errorf("%q: %q, %v", times, warnings, err)
		}
	}
}
