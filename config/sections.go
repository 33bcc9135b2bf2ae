package config

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// section is a place where components of some kinds are selected. A pack may be selected in any.
type section struct {
	group string // the tag round the entries; empty if they stand in <architecture> itself
	entry string
	noun  string
	kinds []core.Kind
}

var sections = []section{
	{"", "dispatcher", "dispatcher", []core.Kind{core.KindDispatcher}},
	{"", "pack", "pack", []core.Kind{core.KindPack}},
	{"subscription", "plugin", "subscription plug-in", []core.Kind{core.KindOperator, core.KindPredicate}},
	{"notification", "plugin", "notification plug-in", []core.Kind{core.KindPolicy}},
	{"protocol", "plugin", "protocol plug-in", []core.Kind{core.KindProtocol}},
	{"codecs", "codec", "codec", []core.Kind{core.KindCodec}},
	{"inputFilters", "filter", "input filter", []core.Kind{core.KindInputFilter}},
	{"outputFilters", "filter", "output filter", []core.Kind{core.KindOutputFilter}},
	{"services", "service", "service", []core.Kind{core.KindService}},
}

// shorthands are tags of <architecture> that select the service or pack of their name.
var shorthands = []string{"listen", "allow", "define"}

// tag returns the child of <architecture> that opens the section.
func (s section) tag() string {
	if s.group != "" {
		return s.group
	}
	return s.entry
}

func sectionOpenedBy(e *core.Element) (section, bool) {
	if i := slices.IndexFunc(sections, func(s section) bool { return e.Is(s.tag()) }); i >= 0 {
		return sections[i], true
	}
	return section{}, false
}

func topLevelTags() []string {
	tags := append([]string{"limits", "subscribe"}, shorthands...)
	for _, s := range sections {
		tags = append(tags, s.tag())
	}
	return tags
}

// lookup prefers the section's own kinds to a pack of the same name.
func (s section) lookup(known core.Registry, name string) (core.Component, bool) {
	if c, ok := known.Lookup(name, s.kinds...); ok {
		return c, true
	}
	return known.Lookup(name, core.KindPack)
}

// selection writes how the section selects a component.
func (s section) selection(name string) string {
	entry := "<" + s.entry + " use=" + core.Quote(name) + "/>"
	if s.group == "" {
		return entry
	}
	return "<" + s.group + ">" + entry + "</" + s.group + ">"
}

// homesOf returns each way in which a component of that name can be selected.
func homesOf(known core.Registry, name string) (selections []string) {
	for _, s := range sections {
		if c, ok := known.Lookup(name, s.kinds...); ok {
			selections = append(selections, s.selection(c.Declaration().Name))
		}
	}
	return selections
}
