package standby

import (
	"slices"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
)

// kept are the services that a standby runs: those that decide who may ask, and those that tell how it is.
var kept = []string{"listen", "allow", "auth", "discovery", "metrics", "pulse"}

// Reduce returns what a standby runs of a plan. Nothing in it takes, matches or sends an event.
func (s *Server) Reduce(plan core.Plan) (core.Plan, error) {
	if directoryOf(plan) != s.dir { // a promotion would not find the copy
		return core.Plan{}, core.Errorf(core.CodeConflict, "a standby's data directory, %s, cannot be changed without a restart", s.dir)
	}
	whole, err := core.NewReplay(plan)
	if err != nil {
		return core.Plan{}, err
	}
	following := Service
	following.New, following.Rules.Needs = newFollower, nil
	reduced := core.Plan{Limits: plan.Limits, Known: plan.Known}.With(content.Dispatcher)
	for _, use := range plan.Uses {
		if isService(use.Component, Service.Name) {
			reduced.Uses = append(reduced.Uses, core.Use{Component: following, Args: use.Args})
		} else if isService(use.Component, kept...) {
			reduced.Uses = append(reduced.Uses, use)
		}
	}
	for _, c := range whole.Broker().Components() { // a pack's members too
		if isService(c, kept...) && useOf(reduced, c.Declaration().Name) == nil {
			reduced = reduced.With(c)
		}
	}
	part, err := core.NewReplay(reduced)
	if err == nil && len(core.FindAll[core.Authorizer](part.Broker())) < len(core.FindAll[core.Authorizer](whole.Broker())) {
		err = core.Errorf(core.CodeConflict, `a standby runs no authorizer but the service "auth", and this configuration has another`)
	}
	return reduced, err
}

func isService(c core.Component, names ...string) bool {
	return c.Declaration().Kind == core.KindService && slices.Contains(names, c.Declaration().Name)
}

func useOf(plan core.Plan, service string) *core.Use {
	if i := slices.IndexFunc(plan.Uses, func(use core.Use) bool { return isService(use.Component, service) }); i >= 0 {
		return &plan.Uses[i]
	}
	return nil
}
