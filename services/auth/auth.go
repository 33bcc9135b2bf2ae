// Package auth decides who a client is and what it may do, on every protocol of a service.
//
// Either half can be replaced. A service that is an [Authenticator] is asked who clients are before the files
// are. A service that is a [core.Authorizer] must agree to whatever the permissions allow or, with
// authorize="false", decides alone.
package auth

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"path"
	"strings"
	"sync/atomic"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/watch"
)

// Service is the auth service. It selects the protocol <authenticate> with it.
var Service = core.Service{
	Name:    "auth",
	Doc:     "Authenticates clients by password, token or certificate, and holds every protocol to the permissions.",
	Example: `<service use="auth" required="true"/>`,
	Params: core.Params{
		core.String(passwdFile).Doc("The file of users and their password hashes."),
		core.String(groupFile).Doc("The file of groups."),
		core.String(permsFile).Doc("The file of permissions. What no rule covers is open."),
		core.String(tokensFile).Doc("The file of bearer tokens' hashes."),
		core.Bool("required").Default("false").Doc("Refuses anonymous clients whatever no rule opens to anyone."),
		core.String("prefix").Default("/kn").Doc("The URL under which the permissions name topics."),
		core.Bool("authorize").Default("true").Doc("If false, the service only authenticates, and leaves decisions to another."),
		core.Duration("recheck").Default("1m").Positive().Doc("How often other services that vouched for clients are asked again about those still connected."),
	},
	Rules: core.Rules{Brings: []core.Component{authenticate}},
	New:   newService,
}

// The parameters that name files.
const passwdFile, groupFile, permsFile, tokensFile = "passwd", "group", "perms", "tokens"

// service is the half that authenticates.
type service struct {
	broker   *core.Broker
	log      *slog.Logger
	prefix   string
	required bool
	refused  *core.Counter
	running  atomic.Bool

	policy    atomic.Pointer[policy]
	outsiders atomic.Pointer[outsiders]
	*memory

	// These belong to the search for removed users' subscriptions.
	swept  sweep
	untold []*core.Subscription
}

// memory is what one service hands on to the next when the configuration changes.
type memory struct {
	passwords *passwords
	signIns   signIns
}

// finder finds the service whether or not it authorizes.
type finder interface{ self() *service }

func (s *service) self() *service { return s }

func find(b *core.Broker) *service {
	if found, ok := core.Find[finder](b); ok {
		return found.self()
	}
	return nil
}

func newService(setup *core.Setup) (any, error) {
	s := &service{
		broker: setup.Broker(), log: setup.Logger(), prefix: path.Clean(setup.String("prefix")), required: setup.Bool("required"),
		refused: setup.Counter("auth_refused_total", "Credentials that were wrong, or were not checked because of too many wrong ones."),
	}
	switch {
	case !strings.HasPrefix(s.prefix, "/"):
		return nil, setup.Errorf("prefix", "the prefix must begin with /")
	case !setup.Bool("authorize") && (s.required || setup.Has(permsFile)):
		return nil, setup.Errorf("authorize", `with authorize="false" nothing would enforce perms or required`)
	}
	if err := s.follow(setup); err != nil {
		return nil, err
	}
	setup.OnStart(s.start)
	watch.Every(setup, watch.Interval, s.endLapsed)
	watch.Every(setup, setup.Duration("recheck"), s.askOutsidersAgain)
	if !setup.Bool("authorize") {
		return s, nil
	}
	a := authorizer{s}
	watch.Every(setup, watch.Interval, func(ctx context.Context) { a.endOrphans(ctx); a.tellOrphans(ctx) })
	return a, nil
}

// follow reads the files now, whenever they change, and at once when the configuration is reloaded.
func (s *service) follow(setup *core.Setup) error {
	files := []string{passwdFile, groupFile, permsFile, tokensFile}
	var problems []error
	for _, param := range files {
		if setup.Has(param) {
			_, _, err := setup.ReadFile(param)
			problems = append(problems, err)
		}
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	return watch.Files(setup, files, s.load)
}

func (s *service) load(files map[string]watch.File) error {
	p, err := readPolicy(files, s.prefix)
	if err != nil {
		return err
	}
	// A failed write leaves an empty file, and without its rules or groups all would be open.
	if earlier := s.policy.Load(); earlier != nil {
		for param, had := range map[string]int{permsFile: len(earlier.rules), groupFile: len(earlier.groups)} {
			if had > 0 && len(bytes.TrimSpace(files[param].Content)) == 0 {
				return core.Position{File: files[param].Path}.Errorf(core.CodeBadValue, "the file has become empty; if that is meant, write a comment in it")
			}
		}
	}
	s.policy.Store(p)
	s.logDoubts()
	return nil
}

func (s *service) start(context.Context) error {
	if earlier := find(s.broker); earlier != nil {
		s.memory = earlier.memory
	} else {
		s.memory = &memory{passwords: newPasswords(s.broker.Clock())}
	}
	s.running.Store(true)
	s.logDoubts()
	return nil
}

func (s *service) logDoubts() {
	if s.running.Load() {
		for _, doubt := range s.policy.Load().doubts {
			s.log.Warn(doubt)
		}
	}
}
