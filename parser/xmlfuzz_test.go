package parser_test

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// referenceNode is an element as encoding/xml reads it, with prefixes as they are written.
type referenceNode struct {
	xml.StartElement
	text     string
	children []*referenceNode
}

// referenceTree returns a nameless node that holds all that is in src.
func referenceTree(src []byte) (*referenceNode, error) {
	decoder := xml.NewDecoder(bytes.NewReader(src))
	open := []*referenceNode{{}}
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) && len(open) == 1 {
			return open[0], nil
		}
		if err != nil {
			return nil, err
		}
		top := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			child := &referenceNode{StartElement: token.Copy()}
			top.children, open = append(top.children, child), append(open, child)
		case xml.EndElement:
			if token.Name != top.Name {
				return nil, errors.New("the wrong end tag")
			}
			open = open[:len(open)-1]
		case xml.CharData:
			top.text += string(token)
		}
	}
}

func qualified(name xml.Name) string { return strings.TrimPrefix(name.Space+":"+name.Local, ":") }

// rewrite spells the node another way, with an ignored attribute that keeps our reader off its short cuts.
func (n *referenceNode) rewrite(out *bytes.Buffer) {
	out.WriteString("<" + qualified(n.Name) + ` xsi:rewritten=""`)
	for _, a := range n.Attr {
		out.WriteString(" " + qualified(a.Name) + `="`)
		_ = xml.EscapeText(out, []byte(a.Value))
		out.WriteString(`"`)
	}
	out.WriteString("><!---->")
	_ = xml.EscapeText(out, []byte(n.text))
	for _, child := range n.children {
		child.rewrite(out)
	}
	out.WriteString("</" + qualified(n.Name) + ">")
}

// matches reports whether our tree has the node's names, text and attributes without a prefix.
func (n *referenceNode) matches(e *core.Element) bool {
	for _, a := range n.Attr {
		if got, ok := e.Attr(a.Name.Local); a.Name.Space == "" && !strings.EqualFold(a.Name.Local, "xmlns") && (!ok || got != a.Value) {
			return false
		}
	}
	return e.Name == n.Name.Local && len(e.Attrs) <= len(n.Attr) && (e.Text == n.text || e.Text == strings.Trim(n.text, " \t\r\n")) &&
		slices.EqualFunc(n.children, e.Children, (*referenceNode).matches)
}

var (
	// What encoding/xml reads otherwise: other encodings, DOCTYPEs, which it only skims, the byte-order marks and
	// Ctrl-Zs of joined files, and white space in attributes, which it does not normalise.
	beyondReference = regexp.MustCompile(`(?i)\x00|\x1a|<!d|.\x{feff}|\n\x{feff}|=\s*("[^"]*|'[^']*)[\t\r\n]`)
	// What it refuses and we take: the names of XML's fifth edition, and other declarations.
	referenceIsStricter = regexp.MustCompile(`invalid XML name: .*[^\x00-\x7f]|unsupported version|CharsetReader`)
	// What is not well-formed, though it takes it.
	weAreStricter = regexp.MustCompile(`given twice|expected a space|expected a name after|found ":"|` +
		`expected a comment|&#[^"]*" is not a character|nothing after the root|expected an XML element`)
	// It does not look inside comments and processing instructions.
	uncheckedByReference = regexp.MustCompile(`<\?|<!--`)
	declaresEncoding     = regexp.MustCompile(`(?is)<\?xml.*encoding`)
)

func FuzzXMLAgainstEncodingXML(f *testing.F) {
	f.Add(quoteXML)
	addSeeds(f, xmlReads, xmlFaults)
	f.Fuzz(func(t *testing.T, src string) {
		in := core.Input{Name: "e.xml"}
		got := readInput(t, in, src)
		for _, e := range got.events {
			checkRoundTrip(t, parser.XML, e)
		}
		if beyondReference.MatchString(src) || !strings.HasPrefix(strings.TrimLeft(src, " \t\r\n\ufeff"), "<") {
			return
		}
		document, documentErr := parser.Document("", []byte(src), core.Limits{})
		reference, err := referenceTree([]byte(src))
		if err != nil {
			if (got.err == nil || documentErr == nil) && !referenceIsStricter.MatchString(err.Error()) {
				t.Fatalf("we take what encoding/xml refuses: %v", err)
			}
			return
		}
		if len(reference.children) != 1 || strings.Trim(reference.text, " \t\r\n\ufeff") != "" || declaresEncoding.MatchString(src) {
			return
		}
		if documentErr != nil {
			if core.CodeOf(documentErr) == core.CodeSyntax && !weAreStricter.MatchString(documentErr.Error()) &&
				!uncheckedByReference.MatchString(src) {
				t.Fatalf("we refuse what encoding/xml takes: %v", documentErr)
			}
			return
		}
		if !reference.children[0].matches(document) {
			t.Fatalf("encoding/xml does not read %s", parser.AppendElement(nil, document))
		}
		var rewritten bytes.Buffer
		reference.children[0].rewrite(&rewritten)
		checkSameEvents(t, got, readInput(t, in, rewritten.String()))
	})
}

func checkSameEvents(t *testing.T, got, want reading) {
	sameBesidesBody := func(a, b *core.Event) bool { // XML in a body keeps its spelling
		a = a.Derive()
		a.Body = b.Body
		return a.Identical(b)
	}
	if (got.err == nil) != (want.err == nil) || got.err == nil && !slices.EqualFunc(got.events, want.events, sameBesidesBody) {
		t.Fatalf("we read %q, %v\nbut after encoding/xml %q, %v", describe(got.events...), got.err, describe(want.events...), want.err)
	}
}
