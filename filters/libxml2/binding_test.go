//go:build libxml2

package libxml2

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

var ample = Budget{Time: time.Minute, Steps: 1 << 40, Memory: 1 << 30, Output: 1 << 20}

// xsd and xsl return a file whose body begins on line 2.
func xsd(name, body string) File {
	return File{name, []byte(`<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">` + "\n" + body + `</xs:schema>`)}
}

func xsl(name, body string) File {
	return File{name, []byte(`<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:exsl="http://exslt.org/common" ` +
		`xmlns:str="http://exslt.org/strings" extension-element-prefixes="exsl str">` + "\n" + body + `</xsl:stylesheet>`)}
}

func atRoot(body string) string { return `<xsl:template match="/">` + body + `</xsl:template>` }

const (
	number = `<xs:element name="n" type="xs:int"/>`
	asText = `<xsl:output method="text"/>`
)

func schemaOf(t ct.T, main File, others ...File) *Schema {
	t.Helper()
	s, err := CompileSchema(main, others...)
	ct.Must(t, err)
	return s
}

func stylesheetOf(t ct.T, main File, others ...File) *Stylesheet {
	t.Helper()
	s, err := CompileStylesheet(main, others)
	ct.Must(t, err)
	return s
}

func apply(t ct.T, s *Stylesheet, document string) string {
	t.Helper()
	result, err := s.Apply([]byte(document), ample)
	ct.Must(t, err)
	return string(result.Content)
}

func TestValidationGivesLineAndCause(t *testing.T) {
	s := schemaOf(t, xsd("n.xsd", number))
	ct.Must(t, s.Validate([]byte(`<n>1</n>`), time.Minute))
	ct.Refused(t, s.Validate([]byte("\n<?xml version='1.0'?>\n<n>one\u009b\nline</n>"), time.Minute), core.CodeRejected, "3: ", `'one line' is not a valid value`)
	ct.Refused(t, s.Validate([]byte("<n>\n1</m>"), time.Minute), core.CodeSyntax, "2: ", "mismatch")
	ct.Refused(t, s.Validate([]byte("<n>1</n>\n\x00<m/>"), time.Minute), core.CodeSyntax, "2: ", "zero byte")
	ct.Refused(t, s.Validate(nil, time.Minute), core.CodeSyntax, "empty")
	ct.Refused(t, s.Validate([]byte(strings.Repeat("<n>", 10_000)), time.Minute), core.CodeSyntax, "depth")
}

func TestFaultyFilesAreNamedWithTheirLine(t *testing.T) {
	_, err := CompileSchema(xsd("my dir/ä 1%.xsd", `<xs:element name="n" type="xs:nit"/>`))
	ct.Refused(t, err, core.CodeSyntax, "my dir/ä 1%.xsd:2: ", "nit")
	_, err = CompileSchema(xsd("a.xsd", `<xs:include schemaLocation="b.xsd"/>`), xsd("b.xsd", "\n<xs:elephant/>"))
	ct.Refused(t, err, core.CodeSyntax, "b.xsd:3: ", "content is not valid")
	_, err = CompileSchema(xsd("a.xsd", number), xsd("x/a.xsd", ""))
	ct.Refused(t, err, core.CodeConflict, "same name")
	_, err = CompileSchema(xsl("a.xsl", ""))
	ct.Refused(t, err, core.CodeSyntax, "a.xsl", "not a schema")
	_, err = CompileStylesheet(xsd("a.xsd", ""), nil)
	ct.Refused(t, err, core.CodeSyntax, "a.xsd", "not a stylesheet")
	_, err = CompileStylesheet(xsl("a.xsl", `<xsl:import href="b c.xsl"/>`), nil)
	ct.Refused(t, err, core.CodeSyntax, "a.xsl", "b c.xsl")
	_, err = CompileStylesheet(xsl("a.xsl", `<xsl:import href="b.xsl"/>`), []File{xsl("b.xsl", "\n"+atRoot(`<xsl:value-of select="1 +"/>`))})
	ct.Refused(t, err, core.CodeSyntax, "b.xsl:3: ", "1 +")
	_, err = stylesheetOf(t, xsl("a.xsl", atRoot(`<xsl:value-of select="$missing"/>`))).Apply([]byte(`<n/>`), ample)
	ct.Refused(t, err, core.CodeRejected, "a.xsl:2: ", "missing")
}

func TestSeveralFiles(t *testing.T) {
	s := schemaOf(t,
		xsd("x/main.xsd", `<xs:include schemaLocation="../y/a.xsd"/><xs:include schemaLocation="small.xsd"/>`),
		xsd("y/a.xsd", `<xs:include schemaLocation="../x/main.xsd"/><xs:include schemaLocation="../x/small.xsd"/><xs:element name="n" type="small"/>`),
		xsd("x/small.xsd", `<xs:simpleType name="small"><xs:restriction base="xs:byte"/></xs:simpleType>`))
	ct.Must(t, s.Validate([]byte(`<n>127</n>`), time.Minute))
	ct.Refused(t, s.Validate([]byte(`<n>128</n>`), time.Minute), core.CodeRejected)

	style, err := CompileStylesheet(
		xsl("main.xsl", `<xsl:import href="lib/base.xsl"/>`+atRoot(
			`<xsl:value-of select="concat($p, document('codes.xml')/codes, count(document('')/*/xsl:import), str:tokenize(n)[2])"/>`)),
		[]File{xsl("lib/base.xsl", `<xsl:output method="text" encoding="ISO-8859-1"/><xsl:param name="p"/>`), {"codes.xml", []byte(`<codes>é</codes>`)}},
		Parameter{"p", `'"$x`})
	ct.Must(t, err)
	result, err := style.Apply([]byte(`<n>a b</n>`), ample)
	ct.Must(t, err)
	ct.Equal(t, string(result.Content)+" "+result.MediaType, `'"$xé1b text/plain`)

	_, err = CompileSchema(xsd("a.xsd", `<xs:include schemaLocation="deeper/a.xsd"/>`))
	ct.Refused(t, err, core.CodeSyntax, "without end")
}

func TestEncodings(t *testing.T) {
	s := stylesheetOf(t, xsl("a.xsl", asText+atRoot(`<xsl:value-of select="."/>`)))
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(`<?xml version="1.0" encoding="UTF-16"?><n>é€</n>`)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for _, document := range []string{
		wide, "\uFEFF<n>é€</n>", "\r\n<?xml version='1.0' encoding='windows-1252'?><n>\xe9\x80</n>", `<?xml version="1.0" encoding="utf-16"?><n>é€</n>`,
	} {
		ct.Equal(t, apply(t, s, document), "é€")
	}
	_, err := s.Apply([]byte(`<?xml version="1.0" encoding="KOI8-R"?><n/>`), ample)
	ct.Refused(t, err, core.CodeSyntax, "KOI8-R", "UTF-8")
	_, err = s.Apply([]byte("<n>\xe9</n>"), ample)
	ct.Refused(t, err, core.CodeSyntax, "UTF-8")
}

func TestMediaTypes(t *testing.T) {
	for body, want := range map[string]string{
		atRoot(`<a>é</a>`):                 "application/xml <a>é</a>",
		atRoot(`<html><br/></html>`):       "text/html <html><br></html>",
		asText + atRoot(`<a>1 &lt; 2</a>`): "text/plain 1 < 2",
		`<xsl:output method="text" media-type="text/csv"/>` + atRoot(`1,2`): "text/csv 1,2",
	} {
		result, err := stylesheetOf(t, xsl("a.xsl", body)).Apply([]byte(`<n/>`), ample)
		ct.Must(t, err)
		ct.Equal(t, result.MediaType+" "+string(result.Content), want)
	}
}

var (
	// Neither would end in years, and the first holds nothing while it runs.
	spinning = atRoot(strings.Repeat(`<xsl:for-each select="//*">`, 9) + strings.Repeat(`</xsl:for-each>`, 9))
	hoarding = atRoot(strings.Repeat(`<xsl:for-each select="//*">`, 9) + `<a b="c"/>` + strings.Repeat(`</xsl:for-each>`, 9))
	doubling = atRoot(`<xsl:call-template name="t"/>`) + `<xsl:template name="t"><xsl:param name="s" select="'x'"/>
		<xsl:call-template name="t"><xsl:with-param name="s" select="concat($s, $s)"/></xsl:call-template></xsl:template>`
	hundred = `<n>` + strings.Repeat(`<n/>`, 99) + `</n>`
)

func TestBudgets(t *testing.T) {
	for i, c := range []struct {
		body   string
		change func(*Budget)
		want   error
	}{
		{spinning, func(b *Budget) { b.Time = 10 * time.Millisecond }, ErrTime},
		{spinning, func(b *Budget) { b.Steps = 10_000 }, ErrSteps},
		{atRoot(`<xsl:value-of select="count(//*[//*[//*[//*[//*[//*[//x]]]]]])"/>`), func(b *Budget) { b.Steps = 10_000 }, ErrSteps},
		{hoarding, func(b *Budget) { b.Memory = 1 << 20 }, ErrMemory},
		{doubling, func(b *Budget) { b.Memory = 1 << 20 }, ErrMemory},
		{atRoot(`<xsl:copy-of select="."/>`), func(b *Budget) { b.Output = 100 }, ErrOutput},
	} {
		budget := ample
		c.change(&budget)
		if _, err := stylesheetOf(t, xsl("a.xsl", c.body)).Apply([]byte(hundred), budget); !errors.Is(err, c.want) {
			t.Errorf("case %d: got %v, want %v", i, err, c.want)
		}
	}
	_, err := stylesheetOf(t, xsl("a.xsl", atRoot(`<xsl:apply-templates select="/"/>`))).Apply([]byte(`<n/>`), ample)
	ct.Refused(t, err, core.CodeRejected, "infinite template recursion")
}

// Each value of these documents takes milliseconds.
func TestAValidationThatBacktracksIsStopped(t *testing.T) {
	s := schemaOf(t, xsd("a.xsd", `<xs:element name="l"><xs:complexType><xs:sequence><xs:element name="n" maxOccurs="unbounded">
		<xs:simpleType><xs:restriction base="xs:string"><xs:pattern value="(.*a)*b|a*c"/></xs:restriction></xs:simpleType>
		</xs:element></xs:sequence></xs:complexType></xs:element>`))
	list := func(ending string, count int) []byte {
		return []byte("<l>" + strings.Repeat("<n>"+strings.Repeat("a", 19)+ending+"</n>", count) + "</l>")
	}
	ct.Must(t, s.Validate(list("c", 1), time.Minute))
	before := liveBytes()
	ct.Equal(t, s.Validate(list("c", 50_000), 10*time.Millisecond), ErrTime)
	ct.Equal(t, liveBytes() <= before, true)
	ct.Refused(t, s.Validate(append([]byte("<l><n>x</n>"), list("d", 50_000)[len("<l>"):]...), 10*time.Millisecond), core.CodeRejected, "'x'")
	runtime.KeepAlive(s)
}

func TestConcurrentCallsKeepTheirOwnResults(t *testing.T) {
	schema, style := schemaOf(t, xsd("n.xsd", number)), stylesheetOf(t, xsl("a.xsl", asText+atRoot(`<xsl:value-of select="n"/>`)))
	var all sync.WaitGroup
	for worker := range 8 {
		all.Go(func() {
			for i := range 200 {
				word := fmt.Sprintf("w%d.%d", worker, i)
				document := []byte("<n>" + word + "</n>")
				result, err := style.Apply(document, ample)
				if refusal := fmt.Sprint(schema.Validate(document, time.Minute)); err != nil || string(result.Content) != word || !strings.Contains(refusal, "'"+word+"'") {
					t.Errorf("%s gave %q, %v and %s", word, result.Content, err, refusal)
				}
			}
		})
	}
	all.Wait()
}

// Collecting other tests' schemas can only lower the count, so it cannot fail this test.
func TestNoCallLeaks(t *testing.T) {
	schema := schemaOf(t, xsd("n.xsd", number))
	styles := []*Stylesheet{
		stylesheetOf(t, xsl("a.xsl", atRoot(`<xsl:copy-of select=". | document('')"/>`))), stylesheetOf(t, xsl("a.xsl", hoarding)),
		stylesheetOf(t, xsl("a.xsl", atRoot(`<xsl:copy-of select="document('b.xml')"/>`))),
	}
	documents := rapid.SliceOfN(rapid.SampledFrom([]string{"<n>", "</n>", "<n>1</n>", "x", "&e;", "\xff", "<!DOCTYPE n [<!ENTITY e 'x'>]>", hundred}), 0, 3)
	work := func(document []byte) {
		_ = schema.Validate(document, time.Minute)
		_ = schema.Validate(document, time.Nanosecond)
		for _, s := range styles {
			_, _ = s.Apply(document, Budget{Time: time.Minute, Steps: 2000, Memory: 1 << 17, Output: 300})
		}
	}
	work([]byte(hundred))
	rapid.Check(t, func(t *rapid.T) {
		document, before := []byte(strings.Join(documents.Draw(t, "pieces"), "")), liveBytes()
		for range 3 {
			work(document)
		}
		if grown := liveBytes() - before; grown > 0 {
			t.Fatalf("%d bytes leaked", grown)
		}
	})
	runtime.KeepAlive(styles)
}
