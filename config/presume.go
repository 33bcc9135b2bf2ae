package config

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// A misspelt entry would make the core miss its component wherever that is needed. So the plan is checked
// twice, without and with whatever such entries may have meant, and only what is wrong both times is
// reported. A generous guess therefore adds no problem of its own.

// check returns the core's problems with the plan, less those that follow from the reader's.
func (r *reading) check() []*core.Error {
	if r.unchecked {
		return nil
	}
	problems := core.Problems(r.plan.Check())
	if len(problems) == 0 || len(r.presumed) == 0 {
		return problems
	}
	mended := r.plan
	mended.Uses = slices.Concat(r.plan.Uses, r.presumed)
	remaining := map[string]bool{}
	for _, p := range core.Problems(mended.Check()) {
		remaining[p.Error()] = true
	}
	return slices.DeleteFunc(problems, func(p *core.Error) bool { return !remaining[p.Error()] })
}

func (r *reading) presume(e *core.Element, meant func(core.Declaration) bool) {
	if len(r.problems) > mostProblems {
		return
	}
	for _, c := range r.plan.Known.All() {
		if meant(c.Declaration()) {
			r.presumed = append(r.presumed, core.Use{Component: c, Args: e.Without("use")})
		}
	}
}

func (r *reading) presumeNamed(e *core.Element, name string) {
	r.presume(e, func(d core.Declaration) bool { return strings.EqualFold(d.Name, name) })
}

func (r *reading) presumeUse(e *core.Element) { r.presumeNamed(e, usedName(e)) }

func (r *reading) presumeEntry(s section, e *core.Element) {
	r.presumeUse(e)
	for _, attr := range e.Attrs { // such as name= for use=
		if usedName(e) == "" {
			r.presumeNamed(e.Without(attr.Name), attr.Value)
		}
	}
	near, ok := nearest(usedName(e), r.namesFor(s, usedName(e)))
	switch {
	case ok:
		r.presumeNamed(e, near)
	case s.entry == "dispatcher" || s.entry == "pack": // nearly everything else stands on these
		r.presume(&core.Element{Position: e.Position}, func(d core.Declaration) bool { return slices.Contains(s.kinds, d.Kind) })
	}
}

func (r *reading) presumeTag(e *core.Element) {
	r.presumeNamed(e, e.Name)
	if near, ok := nearest(e.Name, shorthands); ok {
		r.presumeNamed(e, near)
	}
	walk(e, r.presumeUse)
}

// nearest returns the name that a message would suggest, if any is near.
func nearest(wrong string, names []string) (string, bool) {
	hint := core.Suggest(wrong, names)
	i := slices.IndexFunc(names, func(name string) bool { return strings.Contains(hint, core.Quote(name)) })
	if i < 0 || wrong == "" {
		return "", false
	}
	return names[i], true
}

// withoutLostTags drops unknown tags in standing subscriptions while a pack that makes tags has a problem,
// since nobody can tell which tags it would have made.
func (r *reading) withoutLostTags(problems []*core.Error) []*core.Error {
	blamed := map[core.Position]bool{}
	for _, p := range problems {
		blamed[p.Position] = true
	}
	broken := false
	for _, use := range r.plan.Uses {
		if pack, ok := use.Component.(core.Pack); ok && pack.Expand != nil {
			walkPositions(use.Args, func(p *core.Position) { broken = broken || blamed[*p] })
		}
	}
	if !broken {
		return problems
	}
	standing := map[core.Position]bool{}
	for _, s := range r.plan.Standing {
		walkPositions(s.Root, func(p *core.Position) { standing[*p] = true })
	}
	return slices.DeleteFunc(problems, func(p *core.Error) bool { return p.Code == core.CodeUnknownTag && standing[p.Position] })
}
