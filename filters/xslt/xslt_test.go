//go:build libxml2

package xslt_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/xslt"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

const (
	items   = `<order><item price="2"/><item price="3.5"/></order>`
	order   = `<event id="o" topic="/orders/1"><attribute name="shop">A</attribute><body>` + items + `</body></event>`
	empty   = `<event topic="/orders/2"><body><order/></body></event>`
	summary = `<summary items="2" total="5.5" currency="EUR"/>`
)

func TestTheInputFilterChangesOnlyTheXMLBodiesOnItsTopic(t *testing.T) {
	t.Chdir("testdata")
	rig := ct.Start(t, "<inputFilters>"+xslt.Input.Example+"</inputFilters>", xslt.Input)
	all := rig.Subscribe(`<filter/>`)
	rig.Publish(`<events>` + order + strings.Replace(order, "/orders", "/quotes", 1) +
		`<event topic="/orders/3"><body contentType="text/plain">words</body></event></events>`)
	got := ct.Received(t, all)
	ct.Equal(t, strings.Join([]string{got[0].ID, got[0].Get("shop").String(), got[0].ContentType, string(got[0].Body)}, " "), "o A application/xml "+summary)
	ct.Equal(t, string(got[1].Body), items)
	ct.Equal(t, string(got[2].Body), "words")

	_, err := rig.Try(empty)
	ct.Refused(t, err, core.CodeRejected, "summary.xsl cannot transform the body", "an order needs an item")
	_, err = rig.Try(`{"@topic":"/orders/4", "@body":"<order>\n</orders>"}`)
	ct.Refused(t, err, core.CodeRejected, "line 2 of the body", "mismatch")
}

func TestTheOutputFilterSharesItsResultAndReportsAFailureAsAGap(t *testing.T) {
	t.Chdir("testdata")
	rig := ct.Start(t, "<outputFilters>"+xslt.Output.Example+"</outputFilters>", xslt.Output)
	first, second := rig.Subscribe(`<filter/>`), rig.Subscribe(`<filter/>`)
	rig.Publish(order)
	got := ct.Received(t, first)[0]
	ct.Equal(t, string(got.Body), summary)
	ct.Equal(t, ct.Received(t, second)[0], got)

	rig.Publish(empty)
	gap, err := first.Next(t.Context())
	ct.Must(t, err)
	ct.Equal(t, gap.Gap, 1)
	ct.Says(t, gap.Reason, "an order needs an item")
}

func TestARefusalNamesTheLimitAndItsSetting(t *testing.T) {
	file := filepath.Join(t.TempDir(), "square.xsl")
	ct.Must(t, os.WriteFile(file, []byte(`<a xsl:version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
		<xsl:for-each select="//*"><xsl:for-each select="//*"><b/></xsl:for-each></xsl:for-each></a>`), 0o600))
	for parameters, says := range map[string]string{
		`timeout="1us"`:              `takes too long (<filter use="xslt" timeout="1µs">)`,
		`timeout="1m" steps="100"`:   `too many steps (<filter use="xslt" steps="100">)`,
		`timeout="1m" memory="1MiB"`: `too much memory (<filter use="xslt" memory="1MiB">)`,
		`timeout="1m"`:               `the result of square.xsl`,
	} {
		rig := ct.Start(t, `<limits event="8KiB"/><inputFilters><filter use="xslt" file="`+file+`" `+parameters+`/></inputFilters>`, xslt.Input)
		_, err := rig.Try(`<event><body><n>` + strings.Repeat("<n/>", 200) + `</n></body></event>`)
		ct.Says(t, fmt.Sprint(err), says)
	}
}

func TestFaultyParameters(t *testing.T) {
	check := func(inside string) error {
		return ct.Check(t, `<inputFilters><filter use="xslt" file="testdata/summary.xsl">`+inside+`</filter></inputFilters>`, xslt.Input)
	}
	ct.Refused(t, check(`<param name="curency">EUR</param>`), core.CodeUnknownParameter, "test.xml:2:", `no xsl:param named "curency"`)
	ct.Refused(t, check(`<param name="currency">EUR</param><param name="currency">USD</param>`), core.CodeBadValue, "twice")
}
