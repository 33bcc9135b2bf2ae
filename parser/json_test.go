package parser_test

import (
	"math"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

var jsonReads = []readCase{
	{"scalars", `{"s":"1","i":-1,"f":1.0,"e":3E+1,"z":0.0,"t":true,"n":null}`, `s="1" i=-1 f=1.0 e=30.0 z=0.0 t=true n=null`},
	{"64 bits", `{"a":9007199254740993,"b":9223372036854775808}`, "a=9007199254740993 b=9223372036854776000.0"},
	{"escapes", `{"\u0061":"\"\\\/\n\u00e9\ud83d\ude00"}`, `a="\"\\/\né😀"`},
	{"records", `{"o":{"t":12,"l":[1,[],{"x":{}}]}}`, "o={t=12 l=[1 [] {x={}}]}"},
	{"repeats", `{"a":1,"a":2}`, "a=1 a=2"},
	{"bytes", `{"a":{"@bytes":"AP8="},"b":{"@@bytes":1}}`, "a=0x00ff b={@bytes=1}"},
	{"envelope", `{"@id":7,"@topic":"t","@time":1500,"@recipient":"q","@publisher":null}`, "id:7 topic:t time:1970-01-01T00:00:01.5 recipient:q"},
	{"other names with @", `{"@type":1,"@ID":2,"@@id":3,"o":{"@id":4}}`, "@type=1 @ID=2 @id=3 o={@id=4}"},
	{"text body", `{"@body":"<a/>","@contentType":"application/xml"}`, "contentType:application/xml body:<a/>"},
	{"base64 body", `{"@bodyBase64":"AP8"}`, "body:\x00\xff"},
	{"JSON body", `{"@body":{ "a": [1.0] },"b":[2]}`, `contentType:application/json body:{"a":[1.0]} b=[2]`},
	{"array", ` [ {"a":1} , {"a":2} ] `, "a=1 | a=2"},
	{"one after another", "{\"a\":1}\r\n\r\n{\n\"a\":\n2}{\"a\":3}\n[{\"a\":4}]", "a=1 | a=2 | a=3 | a=4"},
}

func TestJSONEvents(t *testing.T) { checkReads(t, "e.json", jsonReads) }

var jsonFaults = []faultCase{
	{"{}\n{\"a\":1,}", "2:7", core.CodeSyntax, "no comma before"},
	{"[{},\n]", "1:4", core.CodeSyntax, "no comma before"},
	{"{},\n{}", "1:3", core.CodeSyntax, "only in an array"},
	{"[{} {}]", "1:5", core.CodeSyntax, `"," or "]"`},
	{"[\n{}", "2:3", core.CodeSyntax, "opened on line 1"},
	{`[1]`, "1:2", core.CodeSyntax, "JSON object"},
	{`{"a":1`, "1:7", core.CodeSyntax, "the input ends"},
	{`{'a':1}`, "1:2", core.CodeSyntax, "not single ones"},
	{`{"a":True}`, "1:6", core.CodeSyntax, "lower case"},
	{`{"a":NaN}`, "1:6", core.CodeSyntax, "no NaN"},
	{`{"a":1 // c`, "1:8", core.CodeSyntax, "no comments"},
	{`{"a":1,5}`, "1:7", core.CodeSyntax, "decimal point"},
	{`{"a":007}`, "1:6", core.CodeSyntax, "not a JSON number"},
	{`{"a":1e999}`, "1:6", core.CodeBadValue, "out of the range"},
	{`{"a":1e-999}`, "1:6", core.CodeBadValue, "out of the range"},
	{"{\"a\":\"x\n", "1:6", core.CodeSyntax, "not closed"},
	{"{\"a\":\"\t\"}", "1:7", core.CodeSyntax, `\u0009`},
	{`{"a":"C:\dir"}`, "1:9", core.CodeSyntax, "backslash"},
	{`{"a":"\ud83d"}`, "1:7", core.CodeSyntax, "surrogate"},
	{"{\"é\":\"\xe9\"}", "1:7", core.CodeSyntax, "not valid UTF-8"},
	{`{"@topic":["a"]}`, "1:11", core.CodeBadValue, "@topic must be a string"},
	{`{"@time":"noon"}`, "1:10", core.CodeBadValue, "RFC 3339"},
	{`{"@body":"a","@bodyBase64":"YQ"}`, "1:28", core.CodeBadStructure, "given twice"},
	{`{"a":{"@bytes":"?"}}`, "1:6", core.CodeBadValue, "not base64"},
}

func TestJSONFaults(t *testing.T) { checkFaults(t, core.Input{Name: "e.json"}, jsonFaults) }

func TestJSONComesOutAsItWentIn(t *testing.T) {
	for _, src := range []string{
		`{"@id":"e1","@topic":"/a","@time":"2026-01-05T09:30:00.000000001Z","z":1,"a":1.0}`,
		`{"order":{"total":12,"lines":[{"n":1},[2],null],"none":[],"empty":{}},"order.total":13,"one":[1]}`,
		`{"@@id":1,"@type":" é\n\u0000\u009b\u2028","big":-9223372036854775808,"b":{"@bytes":"AP8="}}`,
		`{"@contentType":"image/png","@bodyBase64":"AP8="}`,
	} {
		checkText(t, string(parser.JSON.Append(nil, mustRead(t, "", src)[0])), src)
	}
}

func TestJSONOfWhatJSONLacks(t *testing.T) {
	e := &core.Event{Fields: []core.Field{
		{Name: "f", Value: core.FloatValue(math.NaN())}, {Name: "u", Value: core.UntypedValue("1.50")},
		{Name: "f", Value: core.FloatValue(math.Inf(1))}, {Name: "f", Value: core.FloatValue(math.Inf(-1))},
	}}
	checkText(t, string(parser.JSON.Append(nil, e)), `{"f":["NaN","Infinity","-Infinity"],"u":"1.50"}`)
}
