package config

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// The original describes a component by a label of the user's choice, its classes, and the labels that it
// depends on. Only the main class says which component it is, and a class's url is never fetched.

func classPart(name string) core.Param {
	return core.Part(name, core.String("javaClassName").Required(),
		core.Part("url", core.String("href"), core.String("type"), core.String("text").FromText()))
}

var (
	descriptorParams = core.Params{
		core.String("name"), core.String("description"), core.String("depends").Repeated(),
		classPart("mainClass").Required(), classPart("factoryClass"), classPart("auxClass").Repeated(),
	}
	adapterParams = core.Params{
		core.Part("server", core.String("name"), core.String("uri")), classPart("adapter").Required(),
		core.Part("plugin").Holding(core.Anything).Repeated(),
	}
)

// classEntry is an entry in the original's form.
type classEntry struct {
	label   string
	depends []string
	use     int // its index in the plan, or unresolved
}

const unresolved = -1

func namesClass(e *core.Element) bool {
	return slices.ContainsFunc(e.Children, func(child *core.Element) bool {
		return slices.ContainsFunc([]string{"mainClass", "factoryClass", "adapter", "server"}, child.Is)
	})
}

func (r *reading) classEntry(s section, e *core.Element) {
	if s.entry == "dispatcher" {
		r.adapter(s, e)
		return
	}
	args, err := descriptorParams.Bind(e, core.Arity{})
	r.fail(err)
	r.classes = append(r.classes, classEntry{
		label:   args.String("name"),
		depends: strings.Fields(strings.Join(args.Strings("depends"), " ")),
		use:     r.useClass(s, e, args.Part("mainClass")),
	})
}

func (r *reading) adapter(s section, e *core.Element) {
	args, err := adapterParams.Bind(e, core.Arity{})
	r.fail(err)
	entry := classEntry{use: r.useClass(s, e, args.Part("adapter"))}
	if server := args.Part("server"); server != nil {
		entry.label = server.String("name")
		if uri := server.String("uri"); uri != "" && entry.use != unresolved {
			giveURL(r.plan.Uses[entry.use], core.Attr{Name: "url", Value: uri, Position: server.Element().Position})
		}
	}
	r.classes = append(r.classes, entry)
	plugins, _ := sectionOpenedBy(core.NewElement("subscription"))
	for _, plugin := range args.Parts("plugin") {
		r.entry(plugins, plugin.Element())
	}
}

// giveURL hands the server's address to a dispatcher that takes one. The original asks for an address even
// where the dispatcher runs inside the process.
func giveURL(use core.Use, url core.Attr) {
	if slices.ContainsFunc(use.Component.Declaration().Params, func(p core.Param) bool { return p.Spec().Name == url.Name }) {
		use.Args.Attrs = append(use.Args.Attrs, url)
	}
}

// useClass selects the counterpart of a class, and returns its index in the plan.
func (r *reading) useClass(s section, e *core.Element, file *core.Args) int {
	bare := &core.Element{Name: e.Name, Position: e.Position}
	if file == nil || file.String("javaClassName") == "" {
		r.presumeEntry(s, bare)
		return unresolved
	}
	class, at := file.String("javaClassName"), file.Element().Position
	meant, mapped := counterpartOf(class)
	component, built := s.lookup(r.plan.Known, meant.name)
	switch {
	case !mapped:
		r.fail(at.Errorf(core.CodeUnknownComponent, "unknown class %s%s", quoteClass(class), suggestClass(s, class)))
	case meant.section != s.tag():
		r.fail(at.Errorf(core.CodeUnknownComponent, "the class %s belongs in <%s>, not in <%s>", quoteClass(class), meant.section, s.tag()))
		r.presumeNamed(bare, meant.name)
	case !built:
		r.fail(at.Errorf(core.CodeUnknownComponent, "the class %s stands for the %s %s, which this build does not have",
			quoteClass(class), s.noun, core.Quote(meant.name)))
	default:
		if companion, ok := r.plan.Known.Lookup(companions[class], core.KindService); ok {
			r.use(companion, &core.Element{Name: "service", Position: e.Position})
		}
		r.use(component, bare)
		return len(r.plan.Uses) - 1
	}
	r.presumeEntry(s, bare)
	return unresolved
}

// resolveDepends turns labels into the names of components. A word that is no label is left as it is: it
// names a component that is selected some other way, or the core reports it as missing.
func (r *reading) resolveDepends() {
	labelled := map[string][]int{}
	for _, entry := range r.classes {
		labelled[entry.label] = append(labelled[entry.label], entry.use)
	}
	for _, entry := range r.classes {
		if entry.use == unresolved {
			continue
		}
		needs := &r.plan.Uses[entry.use].Needs
		for _, label := range entry.depends {
			if len(labelled[label]) == 0 {
				*needs = append(*needs, label)
			}
			for _, i := range labelled[label] {
				if i != unresolved {
					d := r.plan.Uses[i].Component.Declaration()
					*needs = append(*needs, string(d.Kind)+":"+d.Name)
				}
			}
		}
	}
}
