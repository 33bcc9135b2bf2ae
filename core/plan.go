package core

import "slices"

// Plan is what a broker runs: the meaning of a configuration.
type Plan struct {
	Uses     []Use // filters run in this order
	Limits   Limits
	Standing []Source // subscriptions that last as long as the plan; each needs a Name
	Known    Registry // lets errors name a plug-in that owns a tag but is not selected
}

// Use selects a component.
type Use struct {
	Component Component
	Args      *Element // its parameters and its place in the configuration; nil for none
	Needs     []string // adds to the needs that the component declares
	// Spare, in what a pack's Expand returns, lists a filter in [Broker.Filters] without selecting it.
	Spare bool
	// Check, if set, reports what is wrong with the use once all the plan's tags are known. It is given a
	// function that finds the operator or predicate owning an element's tag; for an unknown tag, that function's
	// error suggests a near one, also from among the other names. Tags whose checks look each other up in a
	// circle are refused with [CodeCycle].
	Check func(owner func(e *Element, others []string) (Component, error)) error
}

// Select returns a plan of components with their default parameters.
func Select(components ...Component) Plan { return Plan{}.With(components...) }

// With returns p with more components, with their default parameters.
func (p Plan) With(components ...Component) Plan {
	p.Uses = slices.Clip(p.Uses)
	for _, c := range components {
		p.Uses = append(p.Uses, Use{Component: c})
	}
	return p
}

// Configure returns p with one more component, whose parameters are given as name, value, name, value.
func (p Plan) Configure(c Component, params ...string) Plan {
	p.Uses = append(slices.Clip(p.Uses), Use{Component: c, Args: NewElement(c.Declaration().Name, params...)})
	return p
}

// Check reports every problem that would keep a broker from running the plan, short of starting anything.
func (p Plan) Check() error {
	_, err := NewReplay(p)
	return err
}
