package mailbox

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Mailbox is the component that provides the [*Registry].
var Mailbox = core.Service{
	Name:    "mailbox",
	Doc:     "Keeps notifications in named queues until they are acknowledged.",
	Example: `<service use="mailbox" threshold="200" maxAge="7d"/>`,
	Params: core.Params{
		core.Int("threshold").Default("200").Positive().Doc("How many notifications of a durable mailbox stay in memory while nobody reads it."),
		core.Size("cache").Default("64MiB").Positive().Doc("How much of all durable mailboxes together may stay in memory."),
		core.Size("volatile").Default("256MiB").Positive().Doc("How much all volatile mailboxes together may hold. Past it the fullest loses its oldest notifications."),
		core.Size("maxBytes").Positive().Doc("The size limit of a mailbox that sets none. Without it a volatile one holds 16 MiB, and a durable one what the store has room for."),
		core.Duration("maxAge").Positive().Doc("The retention of a mailbox that sets none. Without it notifications wait for ever."),
		core.Int("mailboxes").Default("100000").Positive().Doc("How many mailboxes there may be."),
		core.Int("leases").Default("10000").Positive().Doc("How many notifications of one mailbox may have been leased or rejected, and not yet settled."),
	},
	Rules: core.Rules{Needs: []string{"service:store"}},
	New:   func(s *core.Setup) (any, error) { return newService(s) },
}

// Registry has all the mailboxes of a broker. Their users keep out of each other's way by a prefix of the
// name, such as "queue/".
type Registry struct {
	broker *core.Broker
	store  store.Store
	log    *slog.Logger

	threshold, mostBoxes, mostLeases int
	mostCached, mostVolatile         int64
	maxBytes                         int64
	maxAge                           time.Duration

	volatileEpoch    string
	cached, volatile atomic.Int64 // bytes of pages in memory
	keeper           *keeper
	stopped          chan struct{}
	tallies          tallies

	// These are guarded by the broker, which runs one transaction at a time.
	catalogue        catalogue
	tx               *core.Tx // the open one, if it has touched a mailbox
	passing, lasting *batch   // the open ones, of volatile and of durable boxes

	mu    sync.RWMutex
	boxes map[string]*Box
}

func newService(setup *core.Setup) (*Registry, error) {
	found, ok := core.Find[store.Store](setup)
	if !ok {
		return nil, core.Errorf(core.CodeMissingNeed, `the service "store" is not one that mailboxes can use`)
	}
	s := &Registry{
		broker: setup.Broker(), store: found, log: setup.Logger(),
		threshold: setup.Int("threshold"), mostBoxes: setup.Int("mailboxes"), mostLeases: setup.Int("leases"),
		mostCached: int64(setup.Int("cache")), mostVolatile: int64(setup.Int("volatile")),
		maxBytes: int64(setup.Int("maxBytes")), maxAge: setup.Duration("maxAge"),
		volatileEpoch: newEpoch(), stopped: make(chan struct{}), boxes: map[string]*Box{},
		tallies: tallies{byKind: map[string]Totals{}},
	}
	s.keeper = &keeper{Registry: s, called: make(chan struct{}, 1), waiting: map[*Box]struct{}{}}
	setup.OnStart(func(context.Context) error {
		if _, running := core.Find[*Registry](s.broker); running {
			return core.Errorf(core.CodeConflict, "running mailboxes cannot be changed without a restart")
		}
		return s.load()
	})
	setup.Go(s.keeper.run)
	setup.OnStop(func(context.Context) error { s.stop(); return nil })
	s.declareGauges(setup)
	return s, nil
}

func (s *Registry) stop() {
	close(s.stopped)
	for _, b := range s.all() {
		b.setAlarm(0)
	}
}

// Options are the settings of one mailbox. When it is past a limit it loses its oldest notifications, and
// its reader gets a gap notice. A zero limit stands for the service's.
type Options struct {
	Volatile bool          // it is kept in memory alone, waits for no commit, and is not rolled back
	MaxCount int64         // notifications
	MaxBytes int64         // by [core.Event.Size]; a shared event counts for each mailbox
	MaxAge   time.Duration // since the notification was appended

	// A notification whose delivery has failed MaxDeliveries times moves to the mailbox DeadLetter, which
	// is made if need be, and must be as durable as this one. Give both or neither.
	MaxDeliveries int
	DeadLetter    string
}

const longestName = 512

func checkName(name string) error {
	if name == "" || len(name) > longestName {
		return core.Errorf(core.CodeBadValue, "the name of a mailbox must have 1 to %d bytes, and %s has %d", longestName, core.Quote(name), len(name))
	}
	return nil
}

// Check reports why [Registry.Open] would refuse the options for a mailbox of that name, if they are at fault.
func (o Options) Check(name string) error {
	var fault string
	switch {
	case o.MaxCount < 0 || o.MaxBytes < 0 || o.MaxAge < 0 || o.MaxDeliveries < 0:
		fault = "a limit is below zero"
	case (o.MaxDeliveries == 0) != (o.DeadLetter == ""):
		fault = "maxDeliveries and deadLetter must be given together"
	case o.DeadLetter == "" || name == "":
		return checkName(name)
	case o.DeadLetter == name:
		fault = "it cannot take its own dead letters"
	default:
		if err := checkName(name); err != nil {
			return err
		}
		return checkName(o.DeadLetter)
	}
	return core.Errorf(core.CodeBadValue, "the mailbox %s: %s", core.Quote(name), fault)
}

// Open returns the mailbox of that name, making it or changing its options if need be. It is cheap when
// there is nothing to do. A mailbox whose making is rolled back is as if removed.
func (s *Registry) Open(tx *core.Tx, name string, options Options) (*Box, error) {
	b := s.Box(name)
	if b != nil && b.working.options == options {
		return b, nil
	}
	if err := s.checkOpening(b, name, options); err != nil {
		return nil, err
	}
	s.batchOf(tx, options.Volatile) // first, because it panics in an input filter
	if b == nil {
		b = s.newBox(s.catalogue.take(), name, options.Volatile)
		s.list(name, b)
	}
	b.alter(tx, func(st *state) { st.exists, st.options = true, options })
	return b, nil
}

func (s *Registry) checkOpening(b *Box, name string, options Options) error {
	if err := options.Check(name); err != nil {
		return err
	}
	for _, other := range []*Box{b, s.Box(options.DeadLetter)} {
		if other != nil && other.volatile != options.Volatile {
			return other.otherKind()
		}
	}
	if b == nil {
		return s.CheckRoom(name, 1)
	}
	return nil
}

// CheckRoom reports why a mailbox could not be made as the last of so many new ones. It lets an input filter
// refuse an event before [Registry.Open] would have to.
func (s *Registry) CheckRoom(name string, count int) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.boxes)+count > s.mostBoxes {
		return core.Errorf(core.CodeTooLarge, `the mailbox %s cannot be made: there are %d, which is the setting "mailboxes" of the service "mailbox"`,
			core.Quote(name), s.mostBoxes)
	}
	return nil
}

func (b *Box) otherKind() error {
	kind := map[bool]string{true: "volatile", false: "durable"}
	return core.Errorf(core.CodeConflict, "the mailbox %s is %s, and a %s one is needed", core.Quote(b.name), kind[b.volatile], kind[!b.volatile])
}

func (s *Registry) newBox(id uint64, name string, volatile bool) *Box {
	epoch := s.catalogue.epoch
	if volatile {
		epoch = s.volatileEpoch
	}
	return &Box{service: s, id: id, name: name, volatile: volatile, epoch: epoch + "-" + strconv.FormatUint(id, 36)}
}

// list puts a box under a name, or frees the name if the box is nil.
func (s *Registry) list(name string, b *Box) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.boxes[name] = b; b == nil {
		delete(s.boxes, name)
	}
}

// Box returns the mailbox of that name, or nil.
func (s *Registry) Box(name string) *Box {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.boxes[name]
}

func (s *Registry) all() []*Box {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.boxes))
}

// List describes the mailboxes whose names have the prefix, ordered by name.
func (s *Registry) List(prefix string) (list []Stats) {
	now := s.now()
	for _, b := range s.all() {
		if !strings.HasPrefix(b.name, prefix) {
			continue
		}
		if stats, exists := b.stats(now); exists {
			list = append(list, stats)
		}
	}
	slices.SortFunc(list, func(a, b Stats) int { return strings.Compare(a.Name, b.Name) })
	return list
}
