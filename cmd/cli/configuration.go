package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
)

// extrasPack names the pack of a program's own components.
const extrasPack = "extras"

// catalogue returns the built-in components and the extra ones, with a pack of those that work unconfigured.
func catalogue(extra []core.Component) (core.Registry, error) {
	if len(extra) == 0 {
		return standard.Registry()
	}
	pack := core.Pack{
		Name:    extrasPack,
		Doc:     "Selects the components that this program adds, except those that need parameters.",
		Example: `<pack use="` + extrasPack + `"/>`,
		Members: slices.DeleteFunc(slices.Clone(extra), needsParameters),
	}
	return standard.Registry(append(slices.Clone(extra), pack)...)
}

func needsParameters(c core.Component) bool {
	d := c.Declaration()
	return !d.Kind.OwnsTag() && slices.ContainsFunc(d.Params, func(p core.Param) bool { return p.Spec().Required })
}

// configuration reads the file, or returns what runs when none is named.
func (a *app) configuration(ctx context.Context, path string) (name string, text []byte, err error) {
	if path != "" {
		return a.configurationFile(ctx, path)
	}
	document := standard.Configuration
	if len(a.extra) > 0 {
		document = strings.Replace(document, "</architecture>", `  <pack use="`+extrasPack+`"/>`+"\n</architecture>", 1)
	}
	return "", []byte(document), nil
}

// idleBroker returns the engine of a configuration, with none of its components started.
func (a *app) idleBroker(ctx context.Context, path string) (*core.Replay, error) {
	name, text, err := a.configuration(ctx, path)
	if err != nil {
		return nil, err
	}
	plan, err := config.Parse(name, text, a.registry)
	if err != nil {
		return nil, err
	}
	return core.NewReplay(plan)
}

// savedFile returns where the console saves a service's configuration for start-up, if anywhere.
func savedFile(path, data string) string {
	if path == "" {
		return filepath.Join(cmp.Or(data, defaultData), "config.saved")
	}
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return path + ".saved"
}
