package parser_test

import (
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

var csvReads = []readCase{
	{"untyped, with empty cells absent", "a,b,c\n007,,x\n,\"\",y", "a=‹007› c=‹x› | c=‹y›"},
	{"quoting", "a,b\n\"1,\"\"2\"\"\r\n3\", \" x \" \n5\" disk, y ", "a=‹1,\"2\"\n3› b=‹ x › | a=‹5\" disk› b=‹y›"},
	{"envelope", "@ID,@topic,@time,a\ne1,/t,2026-01-05 09:30:00,1", "id:e1 topic:/t time:2026-01-05T09:30:00 a=‹1›"},
	{"one column", "name\nAda\nLovelace; Ada\nBo\nSmith | Jo", "name=‹Ada› | name=‹Lovelace; Ada› | name=‹Bo› | name=‹Smith | Jo›"},
	{"years as names", "city,2025,2026\nOslo,1,2", "city=‹Oslo› 2025=‹1› 2026=‹2›"},
	{"bracketed name", "[id],b\n1,2", "[id]=‹1› b=‹2›"},
	{"addresses and telephones", "a;b;c\n1,5;10.100.200.250;555 123 456", "a=‹1.5› b=‹10.100.200.250› c=‹555 123 456›"},
	{"a later row settles a fraction", "a;b\n1,234;x\n2,5;y", "a=‹1.234› b=‹x› | a=‹2.5› b=‹y›"},
	{"a later row settles thousands", "a;b\n1.200;0,5\n1.250.000;1", "a=‹1200› b=‹0.5› | a=‹1250000› b=‹1›"},
	{"JSON under the wrong name", `{"a":1}`, "a=1"},
}

func TestCSVEvents(t *testing.T) { checkReads(t, "e.csv", csvReads) }

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const (
		clean = "city,price,open\nZürich,1234.5,true\nOslo,-0.75,false\n"
		want  = "city=‹Zürich› price=‹1234.5› open=‹true› | city=‹Oslo› price=‹-0.75› open=‹false›"
	)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	checkReads(t, "e.CSV", []readCase{
		{"clean", clean, want},
		{"CRLF", with("\n", "\r\n"), want},
		{"CR", with("\n", "\r"), want},
		{"byte-order mark", "\ufeff" + clean, want},
		{"Windows-1252", with("ü", "\xfc"), want},
		{"tabs", with(",", "\t"), want},
		{"bars", with(",", " | "), want},
		{"sep line", "sep=:\n" + with(",", ":"), want},
		{"decimal commas", with(",", ";", ".", ","), want},
		{"thousands points", with(",", ";", "1234.5", "1.234,5", ".", ","), want},
		{"thousands commas", with("1234.5", `"1,234.5"`), want},
		{"thousands spaces", with("1234", "1\u202f234"), want},
		{"thousands apostrophes", with("1234", "1'234"), want},
		{"typographic minus", with("-", "−"), want},
		{"full-width digits", with("1234.5", "１２３４．５"), want},
		{"capitals", with("true", "TRUE", "false", "False"), want},
		{"titles", "Prices, January\nExported:,today\n\n" + clean, want},
		{"padded title", "Prices,,\n,,\n" + clean, want},
		{"comments", "# one, two, three\n" + clean + "# end\n", want},
		{"Markdown fence", "```csv\n" + clean + "```\n", want},
		{"empty rows and trailing separators", with("\n", ",\n,,,\n\n"), want},
		{"header again", with("Oslo", "city,price,open\nOslo"), want},
	})
}

func TestCSVWarnsOfEachGuessOnce(t *testing.T) {
	for src, want := range map[string]string{
		"Prices\na,b\n1,2":           `1:1: skipped "Prices" as a title`,
		"a;b\n1;2":                   `1:1: took ";" as the separator`,
		"a,b\n1,\xe9\n2,\xe9":        "2:3: the text is not UTF-8",
		"a,,c\n1,2,3":                "1:3: column 2 has no name",
		"a,a\n1,2":                   `1:3: several columns are called "a"`,
		"a,b\n1,2\n3\n4":             "3:1: this row has 1 of the header's 2 cells",
		"a,b\n1,TRUE\n2,FALSE":       `2:3: column "b": read "TRUE" as "true"`,
		"a,b\nx,\"1,5\"\ny,\"2,5\"":  `2:4: column "b": "1,5" and its like are text`,
		"a,b\nx,5 kg\ny,6 kg":        `2:3: column "b": "5 kg" and its like are text`,
		"a,b\nx,(0.75)\ny,1":         `2:3: column "b": "(0.75)" and its like are text`,
		"a,b\nx,kg\ny,5\nz,6":        `3:3: column "b" holds numbers, but "kg" on line 2 is text`,
		"a,b\nx,5\ny,n/a\nz,n/a":     `3:3: column "b" holds numbers, but "n/a" on line 3 is text`,
		"a,b\nx,5\nTotal,5":          `3:1: the row "Total" is read as an event`,
		"a,b\n":                      "the input holds no events",
		"a,b\n2026-01-05,5 Elm Road": "",
	} {
		got := readInput(t, core.Input{Name: "e.csv"}, src)
		if got.err != nil || strings.Count(got.warnings, "\n") != min(len(want), 1) || !strings.Contains(got.warnings, want) {
			t.Errorf("%q: error %v\n got %swant %s", src, got.err, got.warnings, want)
		}
	}
}

var csvFaults = []faultCase{
	{"a,b\n1,2\n1,2,5", "3:5", core.CodeBadStructure, "this row has 3 cells"},
	{"1,2\n3,4", "1:1", core.CodeBadStructure, "put a header row"},
	{"a,b\n1,\"x\n2,y", "2:3", core.CodeSyntax, "never closed"},
	{"a,\"b\n1,2", "1:3", core.CodeSyntax, "never closed"},
	{"# note\n\"a\n1", "2:1", core.CodeSyntax, "never closed"},
	{"a,b\n1,\"x\"y", "2:3", core.CodeSyntax, "text follows"},
	{"a;b\nx;1,234", "2:3", core.CodeBadValue, "write 1234 or 1.2340"},
	{"@time,b\n01/02/2026,1", "2:1", core.CodeBadValue, `column "@time"`},
	{"a,b\né,1\n\xe9,2", "3:1", core.CodeSyntax, "not valid UTF-8"},
	{"ab,b\n1,\x00", "2:3", core.CodeSyntax, "zero byte"},
}

func TestCSVFaults(t *testing.T) { checkFaults(t, core.Input{Name: "e.csv"}, csvFaults) }
