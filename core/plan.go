package core

import (
	"errors"
	"slices"
)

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

// choice is a use with its packs opened and its parameters checked.
type choice struct {
	Declaration
	component Component
	args      *Args
	needs     []string
	implied   bool // by a pack or by Brings
	faulty    bool // a problem with it has been reported, so it is not set up
	instance  *instance
}

func (c *choice) position() Position { return c.args.element.Position }

// chooser turns a plan's uses into a flat list of choices.
type chooser struct {
	choices  []*choice
	opening  []slot
	problems []error
}

func choose(uses []Use) ([]*choice, error) {
	var c chooser
	for _, use := range uses {
		c.add(use, Position{}, false)
	}
	return c.choices, errors.Join(c.problems...)
}

func (c *chooser) add(use Use, impliedAt Position, implied bool) {
	d := use.Component.Declaration()
	element := use.Args
	if element == nil {
		element = &Element{Name: d.Name, Position: impliedAt}
	}
	if slices.Contains(c.opening, d.slot()) && d.Kind == KindPack {
		c.problems = append(c.problems, element.Position.Errorf(CodeCycle, "%s contains itself", d))
		return
	}
	params, children := d.Params, d.Children
	if d.Kind.OwnsTag() {
		params, children = nil, Arity{}
	}
	args, err := bind("the "+d.String(), params, element, children)
	c.problems = append(c.problems, err)
	next := &choice{d, use.Component, args, slices.Concat(d.Rules.Needs, use.Needs), implied, err != nil, nil}
	if !c.place(next) {
		return
	}
	c.opening = append(c.opening, d.slot())
	for _, member := range c.members(next) {
		c.add(member, element.Position, true)
	}
	c.opening = c.opening[:len(c.opening)-1]
}

func (c *chooser) members(of *choice) []Use {
	members := Select(of.Rules.Brings...)
	pack, ok := of.component.(Pack)
	if !ok {
		return members.Uses
	}
	var expanded []Use
	if pack.Expand != nil && !of.faulty {
		err := guard(of.String(), func() (err error) {
			expanded, err = pack.Expand(of.args)
			return err
		})
		c.problems = append(c.problems, of.position().Locate(err))
	}
	// What Expand returns comes first, so that its parameters win over a static member's defaults.
	return append(expanded, members.With(pack.Members...).Uses...)
}

// place adds a choice, or merges it with an earlier one. It reports whether the choice is new.
func (c *chooser) place(next *choice) bool {
	for i, earlier := range c.choices {
		if earlier.slot() != next.slot() {
			continue
		}
		repeatable := next.Rules.Multiple || next.Kind.isFilter()
		switch {
		case !sameComponent(earlier.component, next.component):
			c.conflict(next, earlier, "has two owners")
		case next.Kind.OwnsTag():
			earlier.needs = append(earlier.needs, next.needs...)
		case next.Kind == KindPack && next.args.bare() && earlier.args.bare():
		case next.implied && (!repeatable || next.args.bare() || next.args.element.Equal(earlier.args.element)):
		case earlier.implied && !next.implied && (!repeatable || earlier.args.bare()):
			c.choices = append(slices.Delete(c.choices, i, i+1), next)
			return true
		case repeatable:
			continue
		default:
			c.conflict(next, earlier, "is selected twice")
		}
		return false
	}
	c.choices = append(c.choices, next)
	return true
}

func (a *Args) bare() bool { return len(a.element.Attrs) == 0 && len(a.element.Children) == 0 }

func (c *chooser) conflict(next, earlier *choice, fault string) {
	subject := "the " + next.String()
	if next.Kind.OwnsTag() {
		subject = "the tag <" + next.Name + ">"
	}
	c.problems = append(c.problems, next.position().Errorf(CodeConflict, "%s %s%s", subject, fault, alsoAt(earlier)))
}

func alsoAt(other *choice) string {
	if other.position().Line == 0 {
		return ""
	}
	return " (see " + other.position().String() + ")"
}
