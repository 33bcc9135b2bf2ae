//go:build !libxml2

package xsd_test

import (
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/xsd"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

func TestSelectingItSaysHowToGetIt(t *testing.T) {
	err := ct.Check(t, "<inputFilters>"+xsd.Filter.Example+"</inputFilters>", xsd.Filter)
	ct.Refused(t, err, core.CodeUnavailable, "test.xml:2:", "libxslt1-dev", "-tags libxml2")
}
