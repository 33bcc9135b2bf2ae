//go:build libxml2

package libxml2

import (
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
)

// BenchmarkAgainstReading reports what a 600-byte body costs, in multiples of reading it into a tree in Go.
func BenchmarkAgainstReading(b *testing.B) {
	body := []byte(`<l>` + strings.Repeat(`<n name="an item">12345</n>`, 22) + `</l>`)
	schema := schemaOf(b, xsd("a.xsd", `<xs:element name="l"><xs:complexType><xs:sequence><xs:element name="n" maxOccurs="unbounded">
		<xs:complexType><xs:simpleContent><xs:extension base="xs:int"><xs:attribute name="name"/></xs:extension></xs:simpleContent></xs:complexType>
		</xs:element></xs:sequence></xs:complexType></xs:element>`))
	style := stylesheetOf(b, xsl("a.xsl", atRoot(`<total><xsl:value-of select="sum(l/n)"/></total>`)))
	jobs := []func() error{
		func() error { _, err := parser.Document("", body, core.Limits{}); return err },
		func() error { return schema.Validate(body, time.Minute) },
		func() error { _, err := style.Apply(body, ample); return err },
	}
	var spent [3]time.Duration
	for b.Loop() {
		for i, job := range jobs {
			began := time.Now()
			ct.Must(b, job())
			spent[i] += time.Since(began)
		}
	}
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "xsd/read")
	b.ReportMetric(float64(spent[2])/float64(spent[0]), "xslt/read")
}
