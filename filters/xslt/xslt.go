// Package xslt has the filters that put events' bodies through a stylesheet. They need the build tag libxml2.
package xslt

import (
	"errors"
	"path/filepath"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/attributes"
	"github.com/espalier-pubsub/espalier/filters/libxml2"
	"github.com/espalier-pubsub/espalier/filters/xmlbody"
	"github.com/espalier-pubsub/espalier/filters/xmlfilter"
)

const (
	example = `<filter use="xslt" file="summary.xsl" topic="/orders/**"><param name="currency" value="EUR"/></filter>`
	needs   = " with what an XSLT 1.0 stylesheet makes of it. It needs a build with the tag libxml2."
)

var (
	rules  = core.Rules{Breaks: core.IntactContent}
	params = append(xmlfilter.Params("stylesheet"),
		core.Part("param",
			core.String("name").Required().Doc("The name of an xsl:param at the top of the stylesheet."),
			core.String("value").FromText().Doc("Its text."),
		).Repeated().Doc("Sets a parameter of the stylesheet."),
		core.Int("steps").Positive().Default("20000000").Doc("Instructions, and operations of XPath, for one event."),
		core.Size("memory").Positive().Default("128MiB").Doc("Memory for one event."),
	)
)

// Input changes the body that every subscription sees.
var Input = core.InputFilter{
	Name: "xslt", Doc: "Replaces the XML body of each event that is published" + needs, Example: example, Params: params, Rules: rules,
	New: func(s *core.Setup) (core.Admit, error) {
		t, err := newTransformer(s)
		return func(_ *core.Tx, e *core.Event) (*core.Event, error) { return t.transform(e) }, err
	},
}

// Output changes the body that subscribers get, after their subscriptions have seen the original.
var Output = core.OutputFilter{
	Name: "xslt", Doc: "Replaces the XML body of each event that is delivered" + needs, Example: example, Params: params, Rules: rules,
	New: func(s *core.Setup) (core.Release, error) {
		t, err := newTransformer(s)
		return attributes.ReleaseChanged(t.transform), err
	},
}

type transformer struct {
	inScope    func(*core.Event) bool
	stylesheet *libxml2.Stylesheet
	name       string
	budget     libxml2.Budget
	limits     func() core.Limits // those in force, which may change while the filter stays
}

func newTransformer(s *core.Setup) (*transformer, error) {
	inScope, err := xmlfilter.Scope(s.Args)
	if err != nil {
		return nil, err
	}
	main, others, err := xmlfilter.Files(s)
	if err != nil {
		return nil, err
	}
	var parameters []libxml2.Parameter
	for _, p := range s.Parts("param") {
		parameters = append(parameters, libxml2.Parameter{Name: p.String("name"), Value: p.String("value")})
	}
	stylesheet, err := libxml2.CompileStylesheet(main, others, parameters...)
	budget := libxml2.Budget{Time: s.Duration("timeout"), Steps: s.Int("steps"), Memory: s.Int("memory")}
	return &transformer{inScope, stylesheet, filepath.Base(main.Name), budget, s.Broker().Limits}, err
}

func (t *transformer) transform(e *core.Event) (*core.Event, error) {
	if !t.inScope(e) || !xmlbody.Has(e) {
		return e, nil
	}
	budget := t.budget
	budget.Output = t.limits().Event
	result, err := t.stylesheet.Apply(e.Body, budget)
	if err != nil {
		return nil, t.explain(err)
	}
	e = e.Derive()
	e.Body, e.ContentType = result.Content, result.MediaType
	return e, nil
}

func (t *transformer) explain(err error) error {
	overBudget := func(setting string, limit any) error {
		return core.Errorf(core.CodeOverBudget, `%s was stopped: %w (<filter use="xslt" %s="%v">)`, t.name, err, setting, limit)
	}
	switch {
	case errors.Is(err, libxml2.ErrTime):
		return overBudget("timeout", t.budget.Time)
	case errors.Is(err, libxml2.ErrSteps):
		return overBudget("steps", t.budget.Steps)
	case errors.Is(err, libxml2.ErrMemory):
		return overBudget("memory", core.FormatSize(t.budget.Memory))
	case errors.Is(err, libxml2.ErrOutput):
		return core.TooLarge("the result of "+t.name, "event", core.FormatSize(t.limits().Event))
	}
	return core.Errorf(core.CodeRejected, "%s cannot transform the body: %s", t.name, xmlfilter.Describe(err))
}
