package config

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// Options are what a running configuration takes from its surroundings.
type Options struct {
	Clock  core.Clock   // the system's, if nil
	Logger *slog.Logger // slog's default, if nil
	// Override, if set, changes each document before it is read, at the start and at every change. A tag
	// that it adds is left out if the document has the same one already.
	Override func(architecture *core.Element)
	// Saved, if set, is the file that [Running.Save] writes. At the start and at each reload it runs instead
	// of the document that is given, unless that has changed since.
	Saved string
}

// Running is a broker and the configuration that it runs. It is the broker's [core.Reconfigurer], and is
// safe for concurrent use. Changes take turns; each is made in full or not at all.
type Running struct {
	known    core.Registry
	override func(*core.Element)
	saved    string
	log      *slog.Logger
	broker   *core.Broker
	turn     chan struct{} // holds a token during the start and each change
	current  atomic.Pointer[version]
	uploads  atomic.Uint64
}

// version is a configuration that is or was in force. It never changes.
type version struct {
	base         source // the last one that was given to Start or Reload
	architecture *core.Element
	shown        []byte
	secrets      vault
}

// source is a document as it was given.
type source struct {
	name string
	text []byte
}

// changeTimeout bounds the starting and stopping of components in one change.
const changeTimeout = 30 * time.Second

// Preview returns the plan that [Start] would run, and starts nothing.
func Preview(name string, text []byte, known core.Registry, options Options) (core.Plan, error) {
	r, base := newRunning(known, options), source{name, text}
	architecture, err := r.startup(base)
	if err != nil {
		return core.Plan{}, err
	}
	reading, _ := r.prepare(base, architecture, newVault(known))
	if err := reading.run(core.Plan.Check); err != nil {
		return core.Plan{}, err
	}
	return reading.plan, nil
}

func newRunning(known core.Registry, options Options) *Running {
	return &Running{
		known: known, override: options.Override, saved: options.Saved,
		log: cmp.Or(options.Logger, slog.Default()), turn: make(chan struct{}, 1),
	}
}

// Start checks a configuration as [Parse] does and runs it. Closing the broker ends it.
func Start(ctx context.Context, name string, text []byte, known core.Registry, options Options) (*Running, error) {
	r, base := newRunning(known, options), source{name, slices.Clone(text)}
	architecture, err := r.startup(base)
	if err != nil {
		return nil, err
	}
	reading, first := r.prepare(base, architecture, newVault(known))
	r.current.Store(first) // a listener may serve before core.Start returns
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	if err := reading.run(func(plan core.Plan) (err error) {
		r.broker, err = core.Start(ctx, plan, core.Options{Clock: options.Clock, Logger: options.Logger, Reconfigurer: r})
		return err
	}); err != nil {
		return nil, err
	}
	return r, nil
}

// Broker returns the broker.
func (r *Running) Broker() *core.Broker { return r.broker }

// Configuration returns the document in force, overrides included, with a mask for each secret. A document
// that is sent back with those masks keeps the secrets.
func (r *Running) Configuration() []byte { return slices.Clone(r.current.Load().shown) }

// Mask returns a copy of any document, such as a subscription, with a mask for each secret.
func (r *Running) Mask(root *core.Element) *core.Element {
	masked, _ := r.current.Load().secrets.mask(root)
	return masked
}

// Reload runs the configuration in a file, or changes nothing and says why.
func (r *Running) Reload(ctx context.Context, name string, text []byte) error {
	base := source{name, slices.Clone(text)}
	return r.change(ctx, func(*version) (source, *core.Element, error) {
		architecture, err := r.startup(base)
		return base, architecture, err
	})
}

func (r *Running) prepare(base source, architecture *core.Element, secrets vault) (*reading, *version) {
	reading := read(architecture, r.known, secrets, r.override)
	masked, secrets := secrets.mask(architecture)
	return reading, &version{base, architecture, append(parser.AppendIndented(nil, masked), '\n'), secrets}
}

// editor makes the next document from the running one.
type editor func(*version) (base source, architecture *core.Element, err error)

func (r *Running) change(ctx context.Context, edit editor) error {
	return r.inTurn(ctx, func(ctx context.Context) error { return r.apply(ctx, edit) })
}

// inTurn does work that must not overlap with a change.
//
// The request that asks for a change may be served by a component that the change stops, or that a closing
// broker waits for. So a change that has begun outlives the request's context, and the caller does not wait
// for a broker that is closing.
func (r *Running) inTurn(ctx context.Context, work func(context.Context) error) error {
	select {
	case r.turn <- struct{}{}:
	case <-ctx.Done():
		return core.Errorf(core.CodeUnavailable, "gave up waiting for another change of the configuration: %w", context.Cause(ctx))
	}
	done := make(chan error, 1)
	go func() {
		defer func() { <-r.turn }()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
		defer cancel()
		done <- work(ctx)
	}()
	select {
	case err := <-done:
		return err
	case <-r.broker.Closing():
		return core.ErrClosed
	}
}

func (r *Running) apply(ctx context.Context, edit editor) error {
	old := r.current.Load()
	base, architecture, err := edit(old)
	if err != nil {
		return err
	}
	reading, next := r.prepare(base, architecture, old.secrets)
	if err := reading.run(func(plan core.Plan) error { return r.broker.Apply(ctx, plan) }); err != nil {
		return err
	}
	r.current.Store(next)
	return nil
}
