package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow"
	"github.com/espalier-pubsub/espalier/services/cluster"
)

// joinCluster applies --cluster, and reports whether the configuration is then that of a node.
func (o overrides) joinCluster(architecture *core.Element) bool {
	entries := servicesNamed(architecture, cluster.Cluster.Name)
	if o.cluster == "" {
		return len(entries) > 0
	}
	if len(entries) == 0 {
		entries = []*core.Element{addService(architecture, cluster.Cluster.Name)}
	}
	setParameter(entries[0], "url", o.cluster)
	return true
}

// persistTopics keeps all of KnowNow's topics in the store unless the file names some, since the others would
// end with their leader.
func (o overrides) persistTopics(architecture *core.Element) {
	for _, router := range o.spellOut(architecture, knownow.Service.Name) {
		if !hasParameter(router, "persistent") {
			setParameter(router, "persistent", "/**")
		}
	}
}

// nodeConfiguration is the document that a node runs whenever it leads.
type nodeConfiguration struct {
	path string

	mu      sync.Mutex
	name    string
	text    []byte
	running *config.Running // nil while the node follows
}

func (a *app) serveNode(ctx context.Context, c *nodeConfiguration, flags overrides, hangups <-chan os.Signal) error {
	options := a.runOptions("", flags, slog.LevelInfo) // a saved configuration would be this node's alone
	plan, address, err := a.previewNode(c.name, c.text, options)
	if err != nil {
		return err
	}
	if flags.data != "" {
		a.say("espalier: a cluster's store is on JetStream, so nothing is written to %s", flags.data)
	}
	node, err := cluster.Join(ctx, plan, address, options.Logger)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	a.say("espalier: serving on %s as a node of a cluster", node.Addr())
	done := make(chan error, 1)
	go func() { done <- node.Run(ctx, func(ctx context.Context) error { return a.lead(ctx, c, options) }) }()
	for {
		select {
		case err := <-done:
			return err
		case <-hangups:
			a.reload(ctx, c.path, func(ctx context.Context, name string, text []byte) error {
				return a.replace(ctx, c, name, text, options)
			})
		}
	}
}

// previewNode checks a configuration now, since the node may not run it until another has failed.
func (a *app) previewNode(name string, text []byte, options config.Options) (plan core.Plan, address string, err error) {
	plan, err = config.Preview(name, text, a.registry, options)
	if err != nil {
		return plan, "", err
	}
	for _, use := range plan.Uses {
		if use.Component.Declaration().Name == storeService && use.Args != nil && hasParameter(use.Args, "dir") {
			return plan, "", use.Args.Position.Errorf(core.CodeConflict, "a cluster's store is on JetStream, so the service store must have no dir")
		}
	}
	idle, err := core.NewReplay(plan)
	if err != nil {
		return plan, "", err
	}
	listeners := core.FindAll[*httpapi.Listener](idle.Broker())
	switch {
	case !selects(idle.Broker(), cluster.Cluster.Name):
		return plan, "", core.Errorf(core.CodeConflict, "a node cannot leave its cluster without a restart")
	case len(listeners) != 1:
		return plan, "", core.Errorf(core.CodeConflict, "a node of a cluster has one <listen>, and this configuration has %d", len(listeners))
	}
	return plan, listeners[0].Address(), nil
}

func (a *app) replace(ctx context.Context, c *nodeConfiguration, name string, text []byte, options config.Options) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running != nil {
		err = c.running.Reload(ctx, name, text)
	} else {
		_, _, err = a.previewNode(name, text, options)
	}
	if err == nil {
		c.name, c.text = name, text
	}
	return err
}

// lead runs the broker for one term.
func (a *app) lead(ctx context.Context, c *nodeConfiguration, options config.Options) error {
	c.mu.Lock()
	running, err := config.Start(ctx, c.name, c.text, a.registry, options)
	c.running = running
	c.mu.Unlock()
	if err != nil {
		return err
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.running = nil
	}()
	a.say("espalier: leading the cluster")
	broker := running.Broker()
	select {
	case <-broker.Closing():
		a.say("espalier: stopping, as an administrator has asked")
	case <-ctx.Done():
		if errors.Is(context.Cause(ctx), cluster.ErrDeposed) {
			// Its clients are cut off and its effects are another's by now, so there is little to wait for.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer cancel()
			return broker.Close(ctx)
		}
		a.say("espalier: stopping")
	}
	return drain(ctx, broker)
}
