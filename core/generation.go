package core

import (
	"errors"
	"slices"
	"strings"
)

// generation is a plan that has been set up. It never changes once it is in force.
type generation struct {
	number    uint64
	plan      Plan
	limits    Limits
	choices   []*choice
	instances []*instance // in the order of setting up
	tags      map[slot]*choice
	policy    *choice // the default
	confined  bool    // it is the scope of a loose filter, which reads files only in folder
	folder    string

	formats     []Format
	inputs      []filter[Admit]
	outputs     []filter[Release]
	dispatchers []*instance
	indexes     []Index
	transports  []Transport
	authorizer  Authorizer
	ledger      Ledger
	postbox     Postbox
	gates       []Gate
	observers   []Observer
}

type filter[F any] struct {
	name string
	run  F
}

// prepare sets up a plan, keeping what it can of the old generation. It starts nothing.
func (b *Broker) prepare(plan Plan, old *generation) (*generation, error) {
	g := &generation{number: old.number + 1, plan: plan, limits: plan.Limits.OrDefaults(), tags: map[slot]*choice{}}
	choices, chooseErr := choose(plan.Uses, old)
	ordered, cycleErr := setupOrder(choices)
	problems := []error{chooseErr, checkRules(choices), cycleErr}
	g.choices = choices
	for _, c := range ordered {
		if c.Kind.OwnsTag() {
			g.tags[c.slot()] = c
		} else if c.Kind != KindPack && cycleErr == nil && g.canSetUp(c) {
			problems = append(problems, c.position().Locate(b.setUp(g, old, c)))
		}
	}
	g.arrange(b.replaying)
	return g, errors.Join(append(problems, g.checkUses())...)
}

// canSetUp spares a component's New the faults that have been reported already.
func (g *generation) canSetUp(c *choice) bool {
	for _, need := range c.needs {
		i := slices.IndexFunc(g.choices, func(other *choice) bool { return other.answersTo(need) })
		c.faulty = c.faulty || i < 0 || g.choices[i].faulty
	}
	return !c.faulty
}

func (b *Broker) setUp(g, old *generation, c *choice) error {
	for _, in := range old.instances {
		if g.canKeep(in, c) {
			g.instances = append(g.instances, in)
			c.instance = in
			return nil
		}
	}
	in := &instance{choice: c}
	s := &Setup{c.args, b, g, in}
	err := guard(c.String(), func() (err error) {
		switch component := c.component.(type) {
		case Codec:
			in.value, err = component.New(s)
		case InputFilter:
			in.value, err = component.New(s)
		case OutputFilter:
			in.value, err = component.New(s)
		case Service:
			in.value, err = component.New(s)
		case Dispatcher:
			in.value, err = component.New(s)
		default:
			err = Errorf(CodeInternal, "the %s must be given by value, not as a %T", c.Declaration, component)
		}
		return err
	})
	if c.faulty = err != nil; !c.faulty {
		g.instances = append(g.instances, in)
		c.instance = in
	}
	return err
}

func (g *generation) canKeep(in *instance, c *choice) bool {
	was, is := *in.args.element, *c.args.element
	was.Name = is.Name
	return sameComponent(in.component, c.component) && was.Equal(&is) && !slices.Contains(g.instances, in) &&
		!slices.ContainsFunc(in.files, func(f fileRead) bool { return f.changed(c.args, g.limits) }) &&
		!slices.ContainsFunc(in.lookups, func(l lookup) bool { return g.service(l.accepts) != l.found })
}

// arrange sorts the components into the places where the engine looks for them.
func (g *generation) arrange(replaying bool) {
	for _, c := range g.choices {
		if policy, ok := c.component.(Policy); ok && policy.Default && g.policy == nil {
			g.policy = c
		}
		if c.instance == nil {
			continue
		}
		switch value := c.instance.value; c.Kind {
		case KindCodec:
			g.formats = append(g.formats, value.(Format))
		case KindInputFilter:
			g.inputs = append(g.inputs, filter[Admit]{c.String(), value.(Admit)})
		case KindOutputFilter:
			g.outputs = append(g.outputs, filter[Release]{c.String(), value.(Release)})
		case KindDispatcher:
			g.dispatchers, g.indexes = append(g.dispatchers, c.instance), append(g.indexes, value.(Index))
			if transport, ok := value.(Transport); ok && !replaying {
				g.transports = append(g.transports, transport)
			}
		}
	}
	if !replaying {
		g.authorizer = allOf(servicesOf[Authorizer](g))
		g.ledger, _ = Find[Ledger](g)
		g.postbox, _ = Find[Postbox](g)
		g.gates, g.observers = servicesOf[Gate](g), servicesOf[Observer](g)
	}
}

func (g *generation) service(accepts func(any) bool) *instance {
	for _, in := range g.instances {
		if in.Kind == KindService && accepts(in.value) {
			return in
		}
	}
	return nil
}

func servicesOf[T any](g *generation) (services []T) {
	for _, in := range g.instances {
		if service, ok := in.value.(T); ok && in.Kind == KindService {
			services = append(services, service)
		}
	}
	return services
}

// owner returns the plug-in that owns an element's tag in the language of the kinds. Others are names
// that would also have been right in its place.
func (g *generation) owner(e *Element, others []string, kinds ...Kind) (*choice, error) {
	if c := g.tags[slotOf(kinds[0], e.Name)]; c != nil {
		return c, nil
	}
	if known, ok := g.plan.Known.Lookup(e.Name, kinds...); ok {
		return nil, e.Position.Errorf(CodeUnknownTag, "the tag <%s> belongs to the plug-in %s, which the configuration does not select",
			e.Name, Quote(g.selectorOf(known.Declaration())))
	}
	for _, c := range g.tags {
		if slices.Contains(kinds, c.Kind) {
			others = append(others, c.Name)
		}
	}
	return nil, e.Position.Errorf(CodeUnknownTag, "unknown tag <%s>%s", shorten(e.Name), Suggest(e.Name, others))
}

// selectorOf names the plug-in that a user would select to get d: the one that brings it, or d itself.
func (g *generation) selectorOf(d Declaration) string {
	for _, c := range g.plan.Known.components {
		bringer := c.Declaration()
		if bringer.Kind == KindOperator &&
			slices.ContainsFunc(bringer.Rules.Brings, func(brought Component) bool { return brought.Declaration().slot() == d.slot() }) {
			return bringer.Name
		}
	}
	return d.Name
}

func shorten(name string) string { return strings.ReplaceAll(Quote(name), `"`, "") }
