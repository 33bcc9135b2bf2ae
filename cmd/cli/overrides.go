package cli

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/core"
)

// storeService is the service whose folder --data names.
const storeService = "store"

// overrides are the flags that change a configuration, each time that one is put in force.
type overrides struct {
	listen, data string
	origins      []string
}

func (o *overrides) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.listen, "listen", "", "listen on `HOST:PORT` alone; port 0 takes a free one (default: the file's, else "+defaultAddress+")")
	flags.StringVar(&o.data, "data", "", "keep the store's data in `DIR`, if the configuration has a store")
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
	if o.data != "" {
		dir, err := filepath.Abs(o.data) // the file's own paths start from its folder
		if err != nil {
			dir = o.data
		}
		for _, store := range servicesNamed(architecture, storeService) {
			setParameter(store, "dir", dir)
		}
	}
	for _, origin := range o.origins {
		architecture.Add(core.NewElement("allow", "origin", origin))
	}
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
