// Package xsd is the input filter that holds events' bodies to an XML Schema. It needs the build tag libxml2.
package xsd

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/libxml2"
	"github.com/espalier-pubsub/espalier/filters/xmlbody"
	"github.com/espalier-pubsub/espalier/filters/xmlfilter"
)

// Filter refuses a publish in which a body is not valid.
var Filter = core.InputFilter{
	Name:    "xsd",
	Doc:     "Refuses events whose XML body is not valid under an XML Schema 1.0. It needs a build with the tag libxml2.",
	Example: `<filter use="xsd" file="order.xsd" topic="/orders/**"/>`,
	Params: append(xmlfilter.Params("schema"),
		core.Bool("required").Doc("Whether to refuse an event that has no XML body. By default it is refused if a topic is given, and passes if none is."),
	),
	New: func(s *core.Setup) (core.Admit, error) {
		inScope, err := xmlfilter.Scope(s.Args)
		if err != nil {
			return nil, err
		}
		main, others, err := xmlfilter.Files(s)
		if err != nil {
			return nil, err
		}
		schema, err := libxml2.CompileSchema(main, others...)
		c := checker{schema, filepath.Base(main.Name), s.Bool("required") || !s.Has("required") && s.Has("topic"), s.Duration("timeout")}
		return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
			if !inScope(e) {
				return e, nil
			}
			return e, c.check(e)
		}, err
	},
}

type checker struct {
	schema   *libxml2.Schema
	name     string
	required bool
	timeout  time.Duration
}

func (c checker) check(e *core.Event) error {
	switch {
	case xmlbody.Has(e):
		if err := c.schema.Validate(e.Body, c.timeout); errors.Is(err, libxml2.ErrTime) {
			return core.Errorf(core.CodeOverBudget, `checking the body under %s was stopped: %w (<filter use="xsd" timeout="%v">)`, c.name, err, c.timeout)
		} else if err != nil {
			return core.Errorf(core.CodeRejected, "the body is not valid under %s: %s", c.name, xmlfilter.Describe(err))
		}
	case c.required && len(e.Body) == 0:
		return core.Errorf(core.CodeRejected, "the event has no body, and needs one that is valid under %s", c.name)
	case c.required:
		return core.Errorf(core.CodeRejected, "the body must be XML that is valid under %s, and its content type is %s", c.name, core.Quote(e.ContentType))
	}
	return nil
}
