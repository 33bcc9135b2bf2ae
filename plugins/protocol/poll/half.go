package poll

import (
	"context"
	"sync"

	"github.com/espalier-pubsub/espalier/adapters/remote"
	"github.com/espalier-pubsub/espalier/core"
)

// Client is the client's half of <poll>. The server's half polls for one connection, and this one has it go on
// over the next.
var Client = core.Service{
	Name:    "pollClient",
	Doc:     "In a client, remembers how <poll> stands, and restores that at the server after a lost connection.",
	Example: `<service use="pollClient"/>`,
	Rules:   core.Rules{Needs: []string{"dispatcher:remote"}},
	New: func(*core.Setup) (any, error) {
		m := &memory{state: stopped}
		return remote.Half{Tag: Poll.Tag, Handle: m.handle, Resume: m.resume}, nil
	},
}

// memory is what the server last said of the polling.
type memory struct {
	mu              sync.Mutex // held through a request, so that the last answer is the one remembered
	state, interval string
}

func (m *memory) handle(ctx context.Context, request *core.Element, server remote.Ask) (*core.Element, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	answer, err := server(ctx, request)
	if err == nil {
		m.state, _ = answer.Attr("state")
		m.interval, _ = answer.Attr("pollInterval")
	}
	return answer, err
}

// resume leaves out since, which concerns only what the lost connection had gathered.
func (m *memory) resume(ctx context.Context, server remote.Ask) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.state == stopped {
		return nil
	}
	_, err := server(ctx, core.NewElement(Poll.Tag, "command", "start", "pollInterval", m.interval))
	if err == nil && m.state == paused {
		_, err = server(ctx, core.NewElement(Poll.Tag, "command", "pause"))
	}
	return err
}
