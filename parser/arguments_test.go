package parser_test

import (
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

func TestShorthandConditions(t *testing.T) {
	for condition, want := range map[string]string{
		"price>100": `GT name="price" value="100"`, " a >= -1.5 ": `GE name="a" value="-1.5"`,
		"a<1": `LT name="a" value="1"`, "a<=1": `LE name="a" value="1"`, "a!=1": `NE name="a" value="1"`,
		"a=b=c": `EQ name="a" value="b=c"`, "a==R and D": `EQ name="a" value="R and D"`,
		"a^=x": `PF name="a" value="x"`, "a$=x": `SF name="a" value="x"`, "a*=x": `SS name="a" value="x"`,
		"a~^x||y=$": `RE name="a" value="^x||y=$"`, "@topic.2": `ANY name="@topic.2"`, "!a": `ABSENT name="a"`,
		`a=" 1"`: `EQ name="a" value=" 1" type="string"`, `'a<b'=''`: `EQ name="a&lt;b" value="" type="string"`,
		`a="/><ANY name="b`: `EQ name="a" value="&quot;/&gt;&lt;ANY name=&quot;b"`,
	} {
		got, err := parser.Shorthand("", []string{condition})
		if err != nil {
			t.Errorf("%s: %v", condition, err)
		}
		checkText(t, string(got), "<subscription><filter><"+want+"/></filter></subscription>")
	}
}

func TestShorthandTopics(t *testing.T) {
	for _, c := range []struct{ topic, conditions, want string }{
		{"", "", "<require>*</require>"},
		{"/a/<b>", "", "<topic>/a/&lt;b&gt;</topic>"},
		{"/a", "b !c", `<filter><topic>/a</topic><ANY name="b"/><ABSENT name="c"/></filter>`},
	} {
		got, _ := parser.Shorthand(c.topic, strings.Fields(c.conditions))
		checkText(t, string(got), "<subscription>"+c.want+"</subscription>")
	}
}

func TestShorthandRefusesWhatItWouldMisread(t *testing.T) {
	for condition, words := range map[string]string{
		"": "names no attribute", ">1": "names no attribute", "a=": "no value", "a is 1": "no operator", "!a=1": "bare name",
		"a=>1": "write >=", "a<>1": "write !=", "a!>1": "no known operator", "a>1,5": "decimal point", "a=\x1b": "control character",
		"a>1 and b<2": "more than one", `a="x" or b="y"`: "more than one", "1<a<5": "second operator", "a>>1": "second operator",
	} {
		if _, err := parser.Shorthand("", []string{condition}); core.CodeOf(err) != core.CodeSyntax || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want …%s…", condition, err, words)
		}
	}
	if _, err := parser.Shorthand("\x00", []string{"a=", "ok", "=b"}); len(core.Problems(err)) != 3 {
		t.Errorf("want all three problems, got %v", err)
	}
}

func TestPairs(t *testing.T) {
	e, err := parser.Pairs([]string{"@id=7", "@topic=/q", "@time=1500", "i=1", "f=1.5", "b=true", "zip=007", "q='1'", "e=", "s= a=b", "i=2", "price=100.50"})
	if err != nil {
		t.Fatal(err)
	}
	checkText(t, describe(e), `id:7 topic:/q time:1970-01-01T00:00:01.5 i=1 f=1.5 b=true zip="007" q="1" e="" s=" a=b" i=2 price=‹100.50›`)
	if price, _ := e.Get("price").Float(); price != 100.5 {
		t.Errorf("price=100.50 compares as %v", price)
	}
	for args, words := range map[string]string{
		"a": "not name=value", "=1": "not name=value", "a=\xff": "not UTF-8", "@time=noon": "not a time", "@id=1 @id=2": "twice",
	} {
		if _, err := parser.Pairs(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want …%s…", args, err, words)
		}
	}
}
