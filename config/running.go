package config

import (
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
}

// Running is a broker and the configuration that it runs. It is the broker's [core.Reconfigurer], and is
// safe for concurrent use. Changes take turns; each is made in full or not at all.
type Running struct {
	known    core.Registry
	override func(*core.Element)
	broker   *core.Broker
	turn     chan struct{} // holds a token during the start and each change
	current  atomic.Pointer[version]
	uploads  atomic.Uint64
}

// version is a configuration that is or was in force. It never changes.
type version struct {
	file         string // the last one that was loaded
	architecture *core.Element
	shown        []byte
	secrets      vault
}

// changeTimeout bounds the starting and stopping of components in one change.
const changeTimeout = 30 * time.Second

// Start checks a configuration as [Parse] does and runs it. Closing the broker ends it.
func Start(ctx context.Context, name string, text []byte, known core.Registry, options Options) (*Running, error) {
	architecture, err := document(name, text)
	if err != nil {
		return nil, err
	}
	r := &Running{known: known, override: options.Override, turn: make(chan struct{}, 1)}
	reading, first := r.prepare(name, architecture, newVault(known))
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

// Reload runs the configuration in a file, or changes nothing and says why.
func (r *Running) Reload(ctx context.Context, name string, text []byte) error {
	architecture, err := document(name, text)
	if err != nil {
		return err
	}
	return r.change(ctx, func(*version) (string, *core.Element, error) { return name, architecture, nil })
}

func (r *Running) prepare(file string, architecture *core.Element, secrets vault) (*reading, *version) {
	reading := read(architecture, r.known, secrets, r.override)
	masked, secrets := secrets.mask(architecture)
	return reading, &version{file, architecture, append(parser.AppendIndented(nil, masked), '\n'), secrets}
}

// change puts in force the document that edit makes from the running one.
//
// The request that asks for a change may be served by a component that the change stops, or that a closing
// broker waits for. So a change that has begun outlives the request's context, and the caller does not wait
// for a broker that is closing.
func (r *Running) change(ctx context.Context, edit func(*version) (file string, architecture *core.Element, err error)) error {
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
		done <- r.apply(ctx, edit)
	}()
	select {
	case err := <-done:
		return err
	case <-r.broker.Closing():
		return core.ErrClosed
	}
}

func (r *Running) apply(ctx context.Context, edit func(*version) (string, *core.Element, error)) error {
	old := r.current.Load()
	file, architecture, err := edit(old)
	if err != nil {
		return err
	}
	reading, next := r.prepare(file, architecture, old.secrets)
	if err := reading.run(func(plan core.Plan) error { return r.broker.Apply(ctx, plan) }); err != nil {
		return err
	}
	r.current.Store(next)
	return nil
}
