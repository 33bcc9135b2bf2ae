package schema_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/parser/schema"
)

func builtIn(t ct.T) []core.Component {
	known, err := standard.Registry()
	ct.Must(t, err)
	return known.All()
}

func TestOrderAndRepeatsOfComponentsDoNotMatter(t *testing.T) {
	all := builtIn(t)
	rapid.Check(t, func(t *rapid.T) {
		some := rapid.SliceOfN(rapid.SampledFrom(all), 0, 8).Draw(t, "components")
		shuffled := rapid.Permutation(slices.Concat(some, some)).Draw(t, "shuffled")
		ct.Equal(t, string(schema.Compose(shuffled)), string(schema.Compose(some)))
	})
}

func TestDocumentationStaysTextAndKeepsSecrets(t *testing.T) {
	const doc = `Holds when a < b & "c" ]]>.`
	composed := schema.Compose([]core.Component{core.Operator{Tag: "op", Doc: doc, Params: core.Params{
		core.Int("size").Default("42").Doc("How many."), core.String("password").Secret().Default("hunter2"),
	}}})
	root, err := parser.Document("", composed, core.Limits{})
	ct.Must(t, err)
	i := slices.IndexFunc(root.Children, func(e *core.Element) bool { name, _ := e.Attr("name"); return name == "op" })
	ct.Equal(t, root.Children[i].Child("annotation").Child("documentation").Text, doc)
	ct.Says(t, string(composed), "How many. Default: 42.")
	ct.Equal(t, strings.Contains(string(composed), "hunter2"), false)
}
