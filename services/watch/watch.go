// Package watch lets a component follow changes to the files that its parameters name, with no reload of the
// configuration.
package watch

import (
	"bytes"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Interval is how often files are looked at. A change is taken once two looks in a row agree, so that a file
// that is being written is not taken for what it holds half way.
const Interval = time.Second

const largestFile = 16 << 20

// File is what a parameter's file holds.
type File struct {
	Path    string
	Content []byte
}

// Files calls load with the files of those parameters that are given, by parameter, and returns its error.
// While the component runs, it calls load again whenever they have changed. If they cannot then be read, or
// load fails, which must change nothing, that is logged once.
func Files(s *core.Setup, params []string, load func(map[string]File) error) error {
	w := &watcher{setup: s, params: params, load: load}
	if w.taken = w.look(); w.taken.err != nil {
		return w.taken.err
	}
	if err := load(w.taken.files); err != nil {
		return err
	}
	w.seen = w.taken
	Every(s, Interval, w.poll)
	return nil
}

type watcher struct {
	setup       *core.Setup
	params      []string
	load        func(map[string]File) error
	seen, taken sight
}

type sight struct {
	files map[string]File
	err   error
}

func (a sight) same(b sight) bool {
	return maps.EqualFunc(a.files, b.files, func(x, y File) bool { return bytes.Equal(x.Content, y.Content) })
}

func (w *watcher) look() sight {
	files := map[string]File{}
	for _, param := range w.params {
		if w.setup.Has(param) {
			path, content, err := w.setup.Args.ReadFile(param, largestFile)
			if err != nil {
				return sight{err: err}
			}
			files[param] = File{path, content}
		}
	}
	return sight{files: files}
}

func (w *watcher) poll(context.Context) {
	now := w.look()
	settled := now.same(w.seen)
	if w.seen = now; !settled || now.same(w.taken) {
		return
	}
	w.taken = now
	err := now.err
	if err == nil {
		err = w.load(now.files)
	}
	if err != nil {
		w.setup.Logger().Error("changed files are not in force; the earlier ones still are", "error", err)
	} else {
		w.setup.Logger().Info("changed files are in force")
	}
}

// Every calls work at intervals of the broker's clock while the component runs. Stopping cancels ctx and waits
// for work to return.
func Every(s *core.Setup, interval time.Duration, work func(ctx context.Context)) {
	var working sync.Mutex
	var tick func()
	disarm := func() {}
	ctx, cancel := context.WithCancel(context.Background())
	tick = func() {
		working.Lock()
		defer working.Unlock()
		if ctx.Err() == nil {
			work(ctx)
			disarm = s.Broker().Clock().AfterFunc(interval, tick)
		}
	}
	s.OnForce(func(context.Context) error {
		working.Lock()
		defer working.Unlock()
		disarm = s.Broker().Clock().AfterFunc(interval, tick)
		return nil
	})
	s.OnStop(func(context.Context) error {
		cancel()
		working.Lock()
		defer working.Unlock()
		disarm()
		return nil
	})
}
