package core

import (
	"errors"
	"slices"
)

// choice is a use with its packs opened and its parameters checked.
type choice struct {
	Declaration
	component Component
	args      *Args
	needs     []string
	check     func(owner func(*Element, []string) (Component, error)) error
	implied   bool // by a pack or by Brings
	faulty    bool // a problem with it has been reported, so it is not set up
	instance  *instance
	spares    []Component
}

func (c *choice) position() Position { return c.args.element.Position }

// chooser turns a plan's uses into a flat list of choices.
type chooser struct {
	choices []*choice
	// filled has each slot that a choice has. If the last one placed there was written out with parameters and
	// merged with no other, it is the value: the next like it cannot merge either, and needs no search.
	filled   map[slot]*choice
	opening  []slot
	waiting  []waitingPack
	problems []error
}

// waitingPack has needs, and is expanded only once they are known to be met: a need may be the
// permission to do what Expand does.
type waitingPack struct {
	*choice
	opening []slot
}

func choose(uses []Use, old *generation) ([]*choice, error) {
	c := chooser{filled: map[slot]*choice{}}
	for _, use := range uses {
		c.add(use, Position{}, false)
	}
	for {
		i := slices.IndexFunc(c.waiting, func(pack waitingPack) bool { return c.meetsNeeds(pack.choice, old) })
		if i < 0 {
			return c.choices, errors.Join(c.problems...)
		}
		pack, count := c.waiting[i], len(c.choices)
		c.waiting, c.opening = slices.Delete(c.waiting, i, i+1), pack.opening
		c.open(pack.choice)
		// Filters run in the order of the choices, so the members go where their pack stands.
		after := slices.Index(c.choices, pack.choice) + 1
		c.choices = slices.Concat(c.choices[:after], c.choices[count:], c.choices[after:count])
	}
}

// meetsNeeds does not count a fixed component that the running broker lacks, as that will be refused.
func (c *chooser) meetsNeeds(pack *choice, old *generation) bool {
	own := slices.Concat(pack.Rules.Brings, pack.component.(Pack).Members)
	for _, need := range pack.needs {
		answers := func(other *choice) bool { return other.answersTo(need) }
		i := slices.IndexFunc(c.choices, answers)
		selected := i >= 0 && (!c.choices[i].Rules.Fixed || old.number == 0 || slices.ContainsFunc(old.choices, answers))
		if !selected && !slices.ContainsFunc(own, func(member Component) bool { return member.Declaration().answersTo(need) }) {
			return false
		}
	}
	return true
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
	next := &choice{d, use.Component, args, slices.Concat(d.Rules.Needs, use.Needs), use.Check, implied, err != nil, nil, nil}
	if !c.place(next) {
		return
	}
	if pack, ok := use.Component.(Pack); ok && pack.Expand != nil && len(next.needs) > 0 {
		c.waiting = append(c.waiting, waitingPack{next, slices.Clone(c.opening)})
		return
	}
	c.open(next)
}

func (c *chooser) open(of *choice) {
	c.opening = append(c.opening, of.slot())
	for _, member := range c.members(of) {
		if member.Spare {
			of.spares = append(of.spares, member.Component)
		} else {
			c.add(member, of.position(), true)
		}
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
	repeatable := next.Rules.Multiple || next.Kind.isFilter()
	distinct := repeatable && !next.implied && !next.Kind.OwnsTag() && !next.args.bare()
	own, rivals := next.slot(), c.choices
	if last, filled := c.filled[own]; !filled || distinct && last != nil && sameComponent(last.component, next.component) {
		rivals = nil
	}
	c.filled[own] = nil
	for i, earlier := range rivals {
		if earlier.slot() != own {
			continue
		}
		switch {
		case !sameComponent(earlier.component, next.component):
			c.conflict(next, earlier, "has two owners")
		case next.Kind.OwnsTag():
			earlier.needs = append(earlier.needs, next.needs...)
		case next.Kind == KindPack && next.args.bare() && earlier.args.bare():
		case next.implied && earlier.implied && next.Kind != KindPack && !repeatable && earlier.args.bare() && !next.args.bare():
			c.choices[i] = next // a pack gives parameters to a member that was selected without any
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
	if c.choices = append(c.choices, next); distinct {
		c.filled[own] = next
	}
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
