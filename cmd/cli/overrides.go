package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/peers"
	"github.com/espalier-pubsub/espalier/services/discovery"
)

// storeService is the service whose folder --data names.
const storeService = "store"

const defaultData = "espalier-data"

// overrides are the flags that change a configuration, each time that one is put in force.
type overrides struct {
	listen, data string
	cluster      string // the URLs of its NATS servers
	origins      []string
	peers        []string      // their URLs
	inMemory     bool          // the store gets no directory
	known        core.Registry // tells which packs select a service
}

func (o *overrides) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.listen, "listen", "", "listen on `HOST:PORT` alone; port 0 takes a free one (default: the file's, else "+defaultAddress+")")
	flags.StringVar(&o.data, "data", "", "keep the store's data in `DIR`, if the configuration has a store (default: the file's, else "+defaultData+")")
	flags.StringVar(&o.cluster, "cluster", "", "be a node of the cluster whose store is on the NATS servers at `URL,URL,…`")
	flags.StringArrayVar(&o.peers, "peer", nil, "exchange with the service at `URL` the events that either side wants (repeatable)")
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
	o.addPeers(architecture) // before the store is placed, since they select it
	if clustered := o.joinCluster(architecture); clustered {
		o.persistTopics(architecture)
	} else if !o.inMemory {
		o.placeStore(architecture)
	}
	for _, origin := range o.origins {
		architecture.Add(core.NewElement("allow", "origin", origin))
	}
}

// addPeers leaves out a URL that the file names too, since only there can it have a certificate or a principal.
func (o overrides) addPeers(architecture *core.Element) {
	for _, url := range o.peers {
		if !slices.ContainsFunc(servicesNamed(architecture, peers.Peer.Name), func(entry *core.Element) bool {
			named, _ := entry.Attr("url")
			return strings.TrimSuffix(named, "/") == strings.TrimSuffix(url, "/")
		}) {
			setParameter(addService(architecture, peers.Peer.Name), "url", url)
		}
	}
}

// checkPeers blames the flag, where the configuration's check would blame the file.
func (o overrides) checkPeers() error {
	for _, url := range o.peers {
		if _, err := client.ParseTarget(url, discovery.Resolve); err != nil {
			return usagef("--peer: %v", err)
		}
	}
	return nil
}

// placeStore gives the store its directory. The default yields to a written dir, even an empty one, and to a
// written memory, both of which ask for a store in memory.
func (o overrides) placeStore(architecture *core.Element) {
	dir := cmp.Or(o.data, defaultData)
	if absolute, err := filepath.Abs(dir); err == nil { // the file's own paths start from its folder
		dir = absolute
	}
	for _, store := range o.spellOut(architecture, storeService) {
		if o.data != "" || !hasParameter(store, "dir") && !hasParameter(store, "memory") {
			setParameter(store, "dir", dir)
		}
	}
}

// spellOut returns the tags that select a service, after adding one if it only comes with something else.
func (o overrides) spellOut(architecture *core.Element, service string) []*core.Element {
	entries := servicesNamed(architecture, service)
	if len(entries) == 0 && o.implies(architecture, service) {
		return []*core.Element{addService(architecture, service)}
	}
	return entries
}

func addService(architecture *core.Element, service string) *core.Element {
	entry := core.NewElement("service", "use", service)
	architecture.Add(core.NewElement("services").Add(entry))
	return entry
}

// implies reports whether an entry, or one inside it, selects a component that comes with the service.
func (o overrides) implies(entry *core.Element, service string) bool {
	use, _ := entry.Attr("use")
	if name, ok := config.ComponentOf(entry.Text); ok {
		use = name
	}
	return use != "" && o.comesWith(strings.TrimSpace(use), service) ||
		slices.ContainsFunc(entry.Children, func(child *core.Element) bool { return o.implies(child, service) })
}

func (o overrides) comesWith(component, service string) bool {
	for _, kind := range []core.Kind{core.KindPack, core.KindPolicy, core.KindProtocol, core.KindInputFilter, core.KindService} {
		if selected, ok := o.known.Lookup(component, kind); ok {
			bundled, _ := core.NewRegistry(selected)
			if _, found := bundled.Lookup(service, core.KindService); found {
				return true
			}
		}
	}
	return false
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
			if use, _ := entry.Attr("use"); section.Is("services") && !entry.Is("pack") && strings.EqualFold(strings.TrimSpace(use), name) {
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
