package parser_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/parser"
)

func mustParse(t testing.TB, src string) *core.Element {
	t.Helper()
	root, err := parser.Document("d.xml", []byte(src), core.Limits{})
	if err != nil {
		t.Fatalf("%q: %v", src, err)
	}
	return root
}

func TestDocumentIsFreeOfSyntaxAndKnowsItsPlaces(t *testing.T) {
	root := mustParse(t, "\ufeff\r\n<?xml version='1.0'?><!DOCTYPE s>\r\n"+
		"<s:filter xmlns:s='urn:s' xsi:schemaLocation='u'>\r\n"+
		"\t<é/><GT s:name='a&amp;b'><value xsi:type='s:int'> 1<!-- c -->0 </value></GT>\r\n"+
		"</s:filter><!-- end -->")
	want := core.NewElement("filter").Add(core.NewElement("é"),
		core.NewElement("GT", "name", "a&b").Add(&core.Element{Name: "value", SchemaType: "int", Text: "10"}))
	if !root.Equal(want) {
		t.Fatalf("got %s", parser.AppendElement(nil, root))
	}
	gt := root.Child("gt")
	checkText(t, root.Position.String(), "d.xml:3:1")
	checkText(t, gt.Position.String(), "d.xml:4:6")
	checkText(t, gt.Attrs[0].Position.String(), "d.xml:4:10")
}

func TestAWrittenDocumentDeclaresEachPrefixOnce(t *testing.T) {
	root := mustParse(t, `<a xmlns:y="urn:y"><b xsi:type="y:T"><c xsi:type="y:U"/></b><d xsi:type="V"/></a>`)
	written := string(parser.AppendElement(nil, root))
	checkText(t, written, `<a xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><b xsi:type="T"><c xsi:type="U"/></b><d xsi:type="V"/></a>`)
	if !mustParse(t, written).Equal(root) {
		t.Errorf("%s is not read back as it was", written)
	}
}

func TestDocumentFaults(t *testing.T) {
	for _, c := range []faultCase{
		{"", "1:1", core.CodeSyntax, "the input ends"},
		{`{"a":1}`, "1:1", core.CodeSyntax, "an XML element"},
		{"<a/>\n<b/>", "2:1", core.CodeSyntax, "nothing after the root"},
		{`<a n="1" p:N="2"/>`, "1:10", core.CodeSyntax, "given twice"},
		{`<a></A>`, "1:4", core.CodeSyntax, `expected "</a>"`},
		{`<!DOCTYPE a [<!ENTITY % p "x">]><a/>`, "1:14", core.CodeSyntax, "entity declarations"},
		{"<a><b><c><d/></c></b></a>", "1:10", core.CodeTooLarge, "<limits depth>"},
	} {
		_, err := parser.Document("d.xml", []byte(c.src), core.Limits{Depth: 3})
		c.check(t, "d.xml", err)
	}
}

func TestOriginalDocumentsSurviveWriting(t *testing.T) {
	messages, count := os.DirFS(sharedtest.Path(t, "original/messages")), 0
	err := fs.WalkDir(messages, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path == "sample01bad.xml" {
			return err
		}
		count++
		checkTreeRoundTrip(t, mustParse(t, original(t, path)))
		return nil
	})
	if err != nil || count < 30 {
		t.Fatalf("read %d documents: %v", count, err)
	}
}

func checkTreeRoundTrip(t interface{ Fatalf(string, ...any) }, tree *core.Element) {
	for _, written := range [][]byte{parser.AppendElement(nil, tree), parser.AppendIndented(nil, tree)} {
		if back, err := parser.Document("", written, core.Limits{}); err != nil || !back.Equal(tree) {
			t.Fatalf("%s does not read back the same: %v", written, err)
		}
	}
}

func TestWritingElements(t *testing.T) {
	tree := core.NewElement("a", "n", "\"<\n").Add(core.NewElement("b").Add(&core.Element{Name: "c", Text: " &\x00\u009b"}))
	const leaf = `<c xml:space="preserve"> &amp;` + "\ufffd&#155;</c>"
	checkText(t, string(parser.AppendElement(nil, tree)), `<a n="&quot;&lt;&#10;"><b>`+leaf+`</b></a>`)
	checkText(t, string(parser.AppendIndented(nil, tree)),
		strings.Join([]string{`<a n="&quot;&lt;&#10;">`, "  <b>", "    " + leaf, "  </b>", "</a>"}, "\n"))
}

func TestRootTag(t *testing.T) {
	for head, want := range map[string]string{
		"<?xml version='1.0'?><!-- c -->\n<s:Message x": "Message", "\xff\xfe<\x00a\x00>\x00": "a",
		"<mess": "", "<": "", "": "", `{"a":1}`: "", "<!-- cut": "",
	} {
		checkText(t, parser.RootTag([]byte(head)), want)
	}
}

func TestUTF8KeepsTheTextAndItsLines(t *testing.T) {
	for src, want := range map[string]string{
		" <a>é</a>":                       " <a>é</a>",
		"\uFEFF<?xml version='1.0'?><a/>": "<a/>",
		"\xFF\xFE<\x00a\x00/\x00>\x00":    "<a/>",
		"\r\n<?xml version='1.0'\nencoding='latin1'?>\n<a>\xE9</a>": "\n\n\n<a>é</a>",
	} {
		got, err := parser.UTF8("a.xml", []byte(src))
		if err != nil {
			t.Fatal(err)
		}
		checkText(t, string(got), want)
	}
	if _, err := parser.UTF8("a.xml", []byte("<?xml version='1.0' encoding='EBCDIC'?><a/>")); core.CodeOf(err) != core.CodeSyntax {
		t.Errorf("an unknown encoding gave %v", err)
	}
}
