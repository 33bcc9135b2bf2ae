package config_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/attributes"
	"github.com/espalier-pubsub/espalier/filters/dedupe"
	"github.com/espalier-pubsub/espalier/filters/performance"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/subscription/require"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func service(name string, rules core.Rules, params ...core.Param) core.Service {
	return core.Service{Name: name, Params: params, Rules: rules, New: func(s *core.Setup) (any, error) { return s.Args, nil }}
}

func inputFilter(name string, rules core.Rules) core.InputFilter {
	return core.InputFilter{Name: name, Rules: rules, New: func(*core.Setup) (core.Admit, error) {
		return func(_ *core.Tx, e *core.Event) (*core.Event, error) { return e, nil }, nil
	}}
}

// define makes an operator that stands for its child.
var define = core.Pack{
	Name: "define", Params: core.Params{core.String("tag").Required()}, Rules: core.Rules{Multiple: true},
	Children: core.Arity{Min: 1, Max: 1, Of: core.OfElements},
	Expand: func(a *core.Args) ([]core.Use, error) {
		body := a.Rest()[0]
		return core.Select(core.Operator{
			Tag: a.String("tag"), Rules: core.Rules{Revision: string(parser.AppendElement(nil, body))},
			Rewrite: func(*core.Args) (*core.Element, error) { return body, nil },
		}).Uses, nil
	},
}

var components = []core.Component{
	topic.Dispatcher, require.Require, correlation.Then, correlation.Or, define,
	attributes.Set, attributes.RemoveOutput, dedupe.Dedupe, performance.Input, performance.Output,
	service("store", core.Rules{}, core.String("dir").Required(), core.Size("cache")),
	service("mailbox", core.Rules{Needs: []string{"store"}}),
	service("memory", core.Rules{Conflicts: []string{"store"}}),
	service("hen", core.Rules{Needs: []string{"egg"}}), service("egg", core.Rules{Needs: []string{"hen"}}),
	service("audit", core.Rules{Requires: core.IntactContent}),
	service("replica", core.Rules{Requires: core.TotalOrder}),
	service("geo", core.Rules{Indexed: []string{"NEAR"}}),
	service("listen", core.Rules{Fixed: true, Multiple: true}, core.String("address")),
	service("mail", core.Rules{Multiple: true}, core.String("server"), core.String("password").Secret(), core.Int("pin").Secret(),
		core.Part("account", core.String("user"), core.String("token").Secret().FromText()).Repeated()),
	inputFilter("verify", core.Rules{After: []string{"dedupe"}}),
	core.Dispatcher{Name: "loose", Guarantees: core.IntactContent, New: topic.Dispatcher.New},
	core.Pack{Name: "durable", Members: []core.Component{correlation.Then, dedupe.Dedupe}},
	core.Policy{Tag: "hook", Params: core.Params{core.String("key").Secret()}, New: func(*core.Build) (core.Delivery, error) { return core.Delivery{}, nil }},
	core.Service{Name: "broken", New: func(s *core.Setup) (any, error) {
		s.OnStart(func(context.Context) error { return errors.New("no disk") })
		return nil, nil
	}},
}

func with(more ...core.Component) []core.Component { return append(more, components...) }

// lines returns each problem as its line, its code and its message.
func lines(err error) string {
	var text strings.Builder
	for _, p := range core.Problems(err) {
		text.WriteString("\n" + core.Position{Line: p.Line}.String() + " " + string(p.Code) + ": " + p.Message)
	}
	return text.String()
}
