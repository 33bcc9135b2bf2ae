package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
)

// storeService is the service whose folder --data names.
const storeService = "store"

const defaultData = "espalier-data"

// overrides are the flags that change a configuration, each time that one is put in force.
type overrides struct {
	listen, data string
	origins      []string
	inMemory     bool          // the store gets no directory
	known        core.Registry // tells which packs select a store
}

func (o *overrides) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.listen, "listen", "", "listen on `HOST:PORT` alone; port 0 takes a free one (default: the file's, else "+defaultAddress+")")
	flags.StringVar(&o.data, "data", "", "keep the store's data in `DIR`, if the configuration has a store (default: the file's, else "+defaultData+")")
	flags.StringArrayVar(&o.origins, "allow-origin", nil, "let the pages of the web origin `URL` use the service (repeatable)")
	_ = cmd.MarkFlagDirname("data")
}

func (o overrides) apply(architecture *core.Element) {
	listeners := servicesNamed(architecture, "listen")
	if len(listeners) == 0 {
		listeners = []*core.Element{core.NewElement("listen")}
		architecture.Add(listeners...)
	}
	if o.listen != "" {
		setParameter(listeners[0], "address", o.listen)
		removeAll(architecture, listeners[1:])
	}
	if !o.inMemory {
		o.placeStore(architecture)
	}
	for _, origin := range o.origins {
		architecture.Add(core.NewElement("allow", "origin", origin))
	}
}

// placeStore gives the store its directory. The default yields to a written dir, even an empty one, and to a
// written memory, both of which ask for a store in memory.
func (o overrides) placeStore(architecture *core.Element) {
	dir := cmp.Or(o.data, defaultData)
	if absolute, err := filepath.Abs(dir); err == nil { // the file's own paths start from its folder
		dir = absolute
	}
	stores := servicesNamed(architecture, storeService)
	if len(stores) == 0 && o.impliesStore(architecture) {
		stores = []*core.Element{core.NewElement("service", "use", storeService)}
		architecture.Add(core.NewElement("services").Add(stores...))
	}
	for _, store := range stores {
		if o.data != "" || !hasParameter(store, "dir") && !hasParameter(store, "memory") {
			setParameter(store, "dir", dir)
		}
	}
}

// impliesStore reports whether an entry, or one inside it, selects a pack or a plug-in that comes with the store.
func (o overrides) impliesStore(entry *core.Element) bool {
	use, _ := entry.Attr("use")
	if name, ok := config.ComponentOf(entry.Text); ok {
		use = name
	}
	for _, kind := range []core.Kind{core.KindPack, core.KindPolicy, core.KindProtocol} {
		if selected, ok := o.known.Lookup(strings.TrimSpace(use), kind); ok {
			bundled, _ := core.NewRegistry(selected)
			if _, found := bundled.Lookup(storeService, core.KindService); found {
				return true
			}
		}
	}
	return slices.ContainsFunc(entry.Children, o.impliesStore)
}

func hasParameter(e *core.Element, name string) bool {
	_, written := e.Attr(name)
	return written || e.Child(name) != nil
}

// servicesNamed returns the tags that select a service, in the short form or the long.
func servicesNamed(architecture *core.Element, name string) (found []*core.Element) {
	for _, section := range architecture.Children {
		if section.Is(name) {
			found = append(found, section)
		}
		for _, entry := range section.Children {
			if use, _ := entry.Attr("use"); section.Is("services") && strings.EqualFold(strings.TrimSpace(use), name) {
				found = append(found, entry)
			}
		}
	}
	return found
}

func setParameter(e *core.Element, name, value string) {
	e.Attrs = append(e.Without(name).Attrs, core.Attr{Name: name, Value: value})
	e.Children = slices.DeleteFunc(e.Children, func(child *core.Element) bool { return child.Is(name) })
}

func removeAll(parent *core.Element, unwanted []*core.Element) {
	parent.Children = slices.DeleteFunc(parent.Children, func(e *core.Element) bool { return slices.Contains(unwanted, e) })
	for _, child := range parent.Children {
		removeAll(child, unwanted)
	}
}
