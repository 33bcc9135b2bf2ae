// Package profiling serves the Go runtime's profiles to administrators, at the paths where go tool pprof looks for
// them. It does without net/http/pprof, which would open them to all on any program's default mux.
package profiling

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

const (
	path      = "/debug/pprof/"
	plainText = "text/plain; charset=utf-8"
)

// Service costs nothing until a profile is asked for.
var Service = core.Service{
	Name:    "profiling",
	Doc:     "Serves the Go runtime's profiles to administrators, at " + path + ".",
	Example: `<service use="profiling" longest="1m"/>`,
	Params:  core.Params{core.Duration("longest").Default("5m").Positive().Doc("The longest recording that may be asked for.")},
	New:     func(s *core.Setup) (any, error) { return profiler{s.Duration("longest")}, nil },
}

// recording is a profile that the runtime keeps only while it is asked to.
type recording struct {
	usual time.Duration
	start func(io.Writer) error
	stop  func()
	busy  sync.Mutex // the runtime has one of each, however many brokers there are
}

var recordings = map[string]*recording{
	"profile": {usual: 30 * time.Second, start: pprof.StartCPUProfile, stop: pprof.StopCPUProfile},
	"trace":   {usual: time.Second, start: trace.Start, stop: trace.Stop},
	"block":   sampling(func() { runtime.SetBlockProfileRate(int(10 * time.Microsecond)) }, func() { runtime.SetBlockProfileRate(0) }),
	"mutex":   sampling(func() { runtime.SetMutexProfileFraction(5) }, func() { runtime.SetMutexProfileFraction(0) }),
}

// sampling is off unless a request gives a time, since it slows every wait.
func sampling(on, off func()) *recording {
	return &recording{start: func(io.Writer) error { on(); return nil }, stop: off}
}

type profiler struct{ longest time.Duration }

// Routes implements [web.Router].
func (p profiler) Routes() []web.Route {
	return []web.Route{
		{Pattern: "GET " + path + "{$}", Admin: true, Handle: index},
		{Pattern: "GET " + path + "{name}", Admin: true, Handle: p.serve},
	}
}

func names() []string {
	all := []string{"profile", "trace"}
	for _, p := range pprof.Profiles() {
		all = append(all, p.Name())
	}
	return all
}

func index(w http.ResponseWriter, _ *http.Request, _ *core.Session) error {
	var list []byte
	for _, name := range names() {
		list = fmt.Appendln(list, path+name)
	}
	web.Reply(w, plainText, list)
	return nil
}

func (p profiler) serve(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	name := r.PathValue("name")
	if known := names(); !slices.Contains(known, name) {
		return core.Errorf(core.CodeNotFound, "there is no profile %s%s", core.Quote(name), core.Suggest(name, known))
	}
	recorded, standing := recordings[name], pprof.Lookup(name)
	asked, err := p.parse(r, recorded, standing != nil)
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if w.Header().Set("Content-Type", "application/octet-stream"); asked.debug > 0 {
		w.Header().Set("Content-Type", plainText)
	}
	if r.Method == http.MethodHead {
		return nil
	}
	if asked.length > 0 {
		if err := recorded.run(w, r, session.Broker(), asked.length); err != nil {
			return err
		}
	}
	if standing == nil {
		return nil
	}
	if asked.collect > 0 {
		runtime.GC()
	}
	return standing.WriteTo(w, asked.debug)
}

// request is what a query asks of a profile.
type request struct {
	length         time.Duration
	debug, collect int
}

func (p profiler) parse(r *http.Request, recorded *recording, standing bool) (asked request, err error) {
	var known []string
	if standing {
		known = []string{"debug", "gc"}
	}
	if recorded != nil {
		known, asked.length = append(known, "seconds"), min(recorded.usual, p.longest)
	}
	query, err := web.Query(r, known...)
	if err != nil {
		return asked, err
	}
	if query.Has("seconds") {
		seconds, err := strconv.ParseFloat(query.Get("seconds"), 64)
		if inRange := seconds >= 0.001 && seconds <= p.longest.Seconds(); err != nil || !inRange {
			return asked, core.Errorf(core.CodeBadValue, `seconds must be a number from 0.001 to %g (<service use="profiling" longest>), not %s`,
				p.longest.Seconds(), core.Quote(query.Get("seconds")))
		}
		asked.length = time.Duration(seconds * float64(time.Second))
	}
	if asked.debug, err = level(query, "debug"); err == nil {
		asked.collect, err = level(query, "gc")
	}
	return asked, err
}

func level(query url.Values, name string) (int, error) {
	n, err := strconv.Atoi(query.Get(name))
	if query.Has(name) && (err != nil || n < 0 || n > 2) {
		return 0, core.Errorf(core.CodeBadValue, "%s must be 0, 1 or 2, not %s", name, core.Quote(query.Get(name)))
	}
	return n, nil
}

// run ends early, with what it has, if the client goes or the service shuts down.
func (c *recording) run(w io.Writer, r *http.Request, broker *core.Broker, length time.Duration) error {
	if !c.busy.TryLock() {
		return core.Errorf(core.CodeConflict, "another request is recording %s; try again when it has ended", r.URL.Path)
	}
	defer c.busy.Unlock()
	if err := c.start(w); err != nil {
		return core.Errorf(core.CodeConflict, "cannot record %s: %w", r.URL.Path, err)
	}
	defer c.stop()
	over, cancel := core.Alarm(broker.Clock(), length)
	defer cancel()
	select {
	case <-over:
	case <-r.Context().Done():
	case <-broker.Closing():
	}
	return nil
}
