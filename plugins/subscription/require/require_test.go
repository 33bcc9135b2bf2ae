package require

import (
	"testing"

	"github.com/espalier-pubsub/espalier/internal/leaftest"
)

func TestSelectsByPresence(t *testing.T) {
	leaftest.Expect(t, `{"@id":"a","price":0} {"@id":"b","price":null,"Price":1} {"@id":"c","order":{"total":[1,2]},"@topic":"/t"} {"@id":"d"}`,
		map[string]string{
			Require.Example:                      "a",
			"<require>\n\t*\n</require>":         "a b c d",
			`<require name="order.total"/>`:      "c",
			`<require>order</require>`:           "",
			`<require>@topic</require>`:          "c",
			`<require>yancees.version</require>`: "a b c d",
			`<filter><require>order.total</require><GT name="order.total" value="1"/></filter>`: "c",
			`<subscription><require>price</require><require>Price</require></subscription>`:     "a b",
		}, Require)
}

func TestNeedsAName(t *testing.T) {
	leaftest.ExpectRefusals(t, map[string]string{"<require> </require>": `s.xml:1:1: <require> needs the parameter "name"`}, Require)
}
