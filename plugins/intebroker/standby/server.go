package standby

import (
	"context"
	"errors"
	"log/slog"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

// Server is one of the two, in whichever role it has.
type Server struct {
	settings
	dir     string
	options pebblestore.Options
	log     *slog.Logger
}

// NewServer checks a plan that selects [Service], and starts nothing.
func NewServer(plan core.Plan, log *slog.Logger) (*Server, error) {
	idle, err := core.NewReplay(plan)
	if err != nil {
		return nil, err
	}
	m, selected := core.Find[*master](idle.Broker())
	if !selected {
		return nil, core.Errorf(core.CodeMissingNeed, `the configuration does not select the service "standby"`)
	}
	s := &Server{settings: m.settings, dir: directoryOf(plan), log: log.With("component", Service.Name)}
	s.options.Logger = s.log
	if s.dir == "" {
		return nil, core.Errorf(core.CodeConflict, `a master and its standby need a store on disk: give --data, or a dir to the service "store"`)
	}
	_, err = s.Reduce(plan)
	return s, err
}

func directoryOf(plan core.Plan) string {
	if use := useOf(plan, pebblestore.Store.Name); use != nil && use.Args != nil {
		if args, err := pebblestore.Store.Params.Bind(use.Args, core.Arity{}); err == nil {
			dir, _ := args.Path("dir") // the store refuses a faulty one
			return dir
		}
	}
	return ""
}

// Run chooses the server's role, and calls lead or follow for it, and again whenever the role changes. Each must
// start a broker with the context that it is given, and close it once that ends: lead with the whole plan, and
// follow with what [Server.Reduce] leaves of it. If one returns for any other reason than a change of role, so does Run.
func (s *Server) Run(ctx context.Context, lead, follow func(ctx context.Context) error) error {
	leads, err := s.choose(ctx)
	if s.partner.transport.CloseIdleConnections(); ctx.Err() != nil {
		return nil
	}
	for changed := true; changed && err == nil && ctx.Err() == nil; leads = !leads {
		if leads {
			changed, err = s.serveAsMaster(ctx, lead)
		} else {
			changed, err = s.serveAsStandby(ctx, follow)
		}
	}
	return err
}

func (s *Server) serveAsMaster(ctx context.Context, lead func(context.Context) error) (superseded bool, err error) {
	if superseded, err = s.serve(ctx, new(term), lead, errSuperseded); !superseded {
		return false, err
	}
	return true, s.setAside()
}

func (s *Server) serveAsStandby(ctx context.Context, follow func(context.Context) error) (promoted bool, err error) {
	copied, err := pebblestore.OpenCopy(s.dir, s.options)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, copied.Close()) }()
	if promoted, err = s.serve(ctx, &term{copy: copied}, follow, errPromoted); !promoted {
		return false, err
	}
	if err := succeed(copied.Store()); err != nil {
		return false, err
	}
	return true, copied.Promote()
}

// serve runs one term, and reports whether it ended with the change of role.
func (s *Server) serve(ctx context.Context, t *term, run func(context.Context) error, change error) (bool, error) {
	ctx, t.end = context.WithCancelCause(ctx)
	defer t.end(nil)
	err := run(context.WithValue(ctx, termKey{}, t))
	if !errors.Is(context.Cause(ctx), change) {
		return false, err
	}
	if err != nil {
		s.log.Warn("the broker did not stop cleanly", "error", err)
	}
	return true, nil
}

func (s *Server) setAside() error {
	moved, err := pebblestore.SetAside(s.dir, s.options)
	if err == nil {
		s.log.Warn("this server becomes a standby; its former store is kept, with whatever the master lacks, until you delete it", "kept", moved)
	}
	return err
}

// choose reports whether the server begins as master. It never lets go of data that nobody has superseded.
func (s *Server) choose(ctx context.Context) (leads bool, err error) {
	hasStore, hasCopy := pebblestore.Holds(s.dir, s.options)
	if hasCopy {
		return false, nil
	}
	own, blank := lineage{}, true
	if hasStore {
		if own, blank, err = s.inspect(); err != nil {
			return false, err
		}
	}
	others, err := s.partner.survey(ctx, !blank)
	if err != nil {
		return false, core.Errorf(core.CodeOf(err), "cannot tell whether there is a master already: %w", err)
	}
	follows := s.waits && own.ID == ""
	if follows && !blank {
		return false, s.occupied(`its role is "standby"`)
	}
	for _, o := range others {
		switch theirs := o.lineage(); {
		case o.Role != Master: // a wiped master must not begin again beside a standby that has the data
			follows = follows || theirs.ID != "" && theirs.ID != own.ID
		case own.supersedes(theirs): // it will step down
		case blank || theirs.supersedes(own):
			follows = true
		default:
			return false, s.occupied("there is a master at " + o.url)
		}
	}
	if follows && hasStore {
		return false, s.setAside()
	}
	return !follows, nil
}

func (s *Server) inspect() (own lineage, blank bool, err error) {
	opened, err := pebblestore.Open(s.dir, s.options)
	if err != nil {
		return own, false, err
	}
	if own, err = ownLineage(opened); err == nil {
		blank, err = isBlank(opened)
	}
	return own, blank, errors.Join(err, opened.Close())
}

func (s *Server) occupied(why string) error {
	return core.Errorf(core.CodeConflict, "%s, so this server would be a standby, but the data directory %s holds other data, "+
		"which is left as it is: give the standby an empty directory", why, s.dir)
}
