//go:build libxml2

package libxml2

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// Each reference leads to a file that would be valid there, on the disk and on a server of the test's own.
func TestNothingIsReadOrWrittenButWhatWasGiven(t *testing.T) {
	folder := t.TempDir()
	stray := []File{xsd("b.xsd", `<xs:element name="m"/>`), xsl("b.xsl", ""), {"b.dtd", []byte(`<!ENTITY e "1">`)}, {"b.txt", []byte("1")}}
	for _, f := range stray {
		ct.Must(t, os.WriteFile(filepath.Join(folder, f.Name), f.Text, 0o600))
	}
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.FileServer(http.Dir(folder)).ServeHTTP(w, r)
	}))
	defer server.Close()
	mainXSD, mainXSL := filepath.Join(folder, "a.xsd"), filepath.Join(folder, "a.xsl")

	for _, base := range []string{"", folder + "/", "file://" + folder + "/", server.URL + "/"} {
		at := strings.NewReplacer("@", base).Replace
		entity := xsd(mainXSD, `<xs:annotation><xs:documentation>&e;</xs:documentation></xs:annotation>`)
		entity.Text = append([]byte(at(`<!DOCTYPE xs:schema [<!ENTITY e SYSTEM "@b.txt">]>`)), entity.Text...)
		for _, main := range []File{xsd(mainXSD, at(`<xs:include schemaLocation="@b.xsd"/>`)), xsd(mainXSD, at(`<xs:redefine schemaLocation="@b.xsd"/>`)), entity} {
			_, err := CompileSchema(main)
			ct.Refused(t, err, core.CodeSyntax, "a.xsd", "named with include")
			schemaOf(t, main, stray...)
		}
		_, err := CompileSchema(xsd(mainXSD, at(`<xs:import namespace="urn:b" schemaLocation="@b.xsd"/>`)))
		ct.Refused(t, err, core.CodeSyntax, "b.xsd", "named with include")
		for _, body := range []string{`<xsl:include href="@b.xsl"/>`, `<xsl:import href="@b.xsl"/>`} {
			_, err := CompileStylesheet(xsl(mainXSL, at(body)), nil)
			ct.Refused(t, err, core.CodeSyntax, "b.xsl", "named with include")
			stylesheetOf(t, xsl(mainXSL, at(body)), stray...)
		}

		naming := []byte(at(`<n>@b.xsd</n>`))
		reader := xsl(mainXSL, atRoot(`<xsl:value-of select="document(string(n))//@name"/>`))
		_, err = stylesheetOf(t, reader).Apply(naming, ample)
		ct.Refused(t, err, core.CodeRejected, "a.xsl:2: ", "named with include")
		ct.Equal(t, apply(t, stylesheetOf(t, reader, stray...), string(naming)), "m")
		if base != "" { // else it would be the working directory
			_, err = stylesheetOf(t, xsl(mainXSL, atRoot(at(`<exsl:document href="@new/out.xml"><a/></exsl:document>`)))).Apply(naming, ample)
			ct.Refused(t, err, core.CodeRejected, "writes only its result")
		}

		schema := schemaOf(t, xsd(mainXSD, number))
		ct.Must(t, schema.Validate([]byte(at(`<!DOCTYPE n SYSTEM "@b.dtd"><n>1</n>`)), time.Minute))
		ct.Refused(t, schema.Validate([]byte(at(`<!DOCTYPE n SYSTEM "@b.dtd"><n>&e;</n>`)), time.Minute), core.CodeSyntax, "not defined")
		for _, declaration := range []string{`<!ENTITY e SYSTEM "@b.txt">`, `<!ENTITY % p SYSTEM "@b.dtd">%p;`, `<!ENTITY e "1">`} {
			ct.Refused(t, schema.Validate([]byte(at(`<!DOCTYPE n [`+declaration+`]><n>&e;</n>`)), time.Minute), core.CodeSyntax, "declares the entity")
		}
		hinted := at(`<m xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="@b.xsd"/>`)
		ct.Refused(t, schema.Validate([]byte(hinted), time.Minute), core.CodeRejected, "No matching global declaration")
	}
	entries, err := os.ReadDir(folder)
	ct.Must(t, err)
	ct.Equal(t, len(entries), len(stray))
	ct.Equal(t, requests.Load(), 0)
}
