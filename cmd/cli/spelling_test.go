package cli_test

import (
	"runtime"
	"strings"
	"testing"
)

func TestComposedAndDecomposedLettersDifferAndMatchSaysSo(t *testing.T) {
	t.Parallel()
	const composed, decomposed = "caf\u00e9", "cafe\u0301"
	for _, c := range []struct{ subscription, event string }{
		{`<filter><EQ name="a" value="WORD"/></filter>`, `{"a":"WORD"}`},
		{`<filter><EQ name="WORD" value="x"/></filter>`, `{"WORD":"x"}`},
		{`<topic>/WORD</topic>`, `{"@topic":"/WORD"}`},
	} {
		for _, asked := range []string{composed, decomposed} {
			for _, given := range []string{composed, decomposed} {
				match := start(t, "match", write(t, "s.xml", strings.Replace(c.subscription, "WORD", asked, 1)), write(t, "e.json", strings.Replace(c.event, "WORD", given, 1))).exits(0)
				selected, warned := strings.Contains(match.out.String(), given), strings.Contains(match.err.String(), "composed and decomposed")
				if selected != (asked == given) || warned == selected {
					t.Errorf("%+q against %+q in %s:\n%s%s", asked, given, c.subscription, match.out, match.err)
				}
			}
		}
	}
}

func TestAWindowsPathIsRefusedElsewhere(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("such paths work here")
	}
	t.Parallel()
	check := func(service string) *command {
		return start(t, "check", write(t, "service.xml", `<architecture><pack use="standard"/><services>`+"\n"+service+`</services></architecture>`))
	}
	for _, service := range []string{
		`<service use="store" dir="data\espalier"/>`, `<service use="store" dir="C:/data"/>`, `<service use="auth" passwd="conf\passwd"/>`,
	} {
		wantIn(t, check(service).exits(1).err.String(), "service.xml:2:", "is a Windows path; write it with /")
	}
	check(`<service use="auth" passwd="` + write(t, `odd\name`, "") + `"/>`).exits(0)
}
