//go:build !libxml2

package xslt_test

import (
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/xslt"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

func TestSelectingItSaysHowToGetIt(t *testing.T) {
	err := ct.Check(t, "<inputFilters>"+xslt.Input.Example+"</inputFilters>", xslt.Input)
	ct.Refused(t, err, core.CodeUnavailable, "test.xml:2:", "libxslt1-dev", "-tags libxml2")
}
