// Package wasm installs predicates, operators and filters from WebAssembly modules, with no restart and
// no rebuild. A module runs on wazero, within limits on memory and time, and reaches nothing but the
// events and the state that it is given. Package guest is for writing one in Go; docs/wasm-abi.md is for
// other languages.
package wasm

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Wasm is the pack that loads one module. It selects all of the module's predicates and operators, and
// the filters that its <filter> children name.
var Wasm = core.Pack{
	Name:     "wasm",
	Doc:      "Loads a WebAssembly module, and selects its predicates, its operators and the filters named by <filter> children.",
	Example:  `<pack use="wasm" file="payments.wasm"/>`,
	Params:   packParams,
	Children: core.Anything,
	Rules:    core.Rules{Multiple: true, Brings: []core.Component{Sandbox}},
	Expand:   expand,
}

// Uploads is the service that allows a module to stand in the configuration itself. It is fixed, so
// whoever may only reconfigure a running service cannot turn it on.
var Uploads = core.Service{
	Name:    "uploads",
	Doc:     "Allows WebAssembly modules that are written into the configuration in base64.",
	Example: `<service use="uploads"/>`,
	Rules:   core.Rules{Fixed: true},
	New:     func(*core.Setup) (any, error) { return uploadsAllowed{}, nil },
}

type uploadsAllowed struct{}

var packParams = core.Params{
	core.String("file").Doc("The module's file, relative to the configuration's directory."),
	core.String("module").FromText().Doc(`The module itself in base64, instead of a file; needs the service "uploads".`),
	core.Size("memory").Default("32MiB").Positive().Doc("The most memory for one instance; each subscription and each filter has its own."),
	core.Duration("timeout").Default("250ms").Positive().Doc("The longest that one call may run; starting an instance may take twice that."),
	core.Bool("spare").Doc("Lets clients attach the module's filters by name, as to a KnowNow topic or route."),
}

// uploaded is a pack of its own so that it can need [Uploads]: the broker does not expand it otherwise,
// and so runs none of the module.
var uploaded = core.Pack{
	Name:     "uploaded-wasm",
	Doc:      "Loads a WebAssembly module that is written into the configuration.",
	Params:   packParams,
	Children: core.Anything,
	Rules:    core.Rules{Multiple: true, Needs: []string{"service:uploads"}},
	Expand: func(a *core.Args) ([]core.Use, error) {
		code, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(a.String("module")), ""))
		if err != nil {
			return nil, a.Errorf("module", "the module is not in base64: %w", err)
		}
		return install(a, "the uploaded module", code)
	},
}

// limits are those of one use of the pack.
type limits struct {
	memory  int
	timeout time.Duration
}

func (l limits) startTimeout() time.Duration { return 2 * l.timeout }

const largestModule = 64 << 20

func expand(a *core.Args) ([]core.Use, error) {
	switch {
	case a.Has("file") == a.Has("module"):
		return nil, a.Errorf("", `the pack "wasm" needs either a file or the module in base64`)
	case a.Has("module"):
		return []core.Use{{Component: uploaded, Args: a.Element()}}, nil
	}
	path, code, err := a.ReadFile("file", largestModule)
	if err != nil {
		return nil, err
	}
	return install(a, "the module "+core.Quote(filepath.Base(path)), code)
}

func install(a *core.Args, title string, code []byte) ([]core.Use, error) {
	if len(code) > largestModule {
		return nil, core.Errorf(core.CodeTooLarge, "%s is larger than %s", title, core.FormatSize(largestModule))
	}
	l := limits{memory: a.Int("memory"), timeout: a.Duration("timeout")}
	m, err := loadModule(code, l)
	if err != nil {
		var problems []error
		for _, problem := range core.Problems(err) {
			problems = append(problems, a.Errorf("", "%s cannot be used: %s", title, problem.Message))
		}
		return nil, errors.Join(problems...)
	}
	p := &plugin{module: m, title: title, limits: l, instances: map[*core.Subscription]*instance{}}
	p.rules = core.Rules{Needs: []string{"service:sandbox"}, Revision: fmt.Sprintf("%x %d %d", m.hash, l.memory, l.timeout)}
	return p.uses(a)
}
