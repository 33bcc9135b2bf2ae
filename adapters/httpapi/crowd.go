package httpapi

import (
	"context"
	"log/slog"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// crowd counts a listener's connections, and turns away those past the limit.
type crowd struct {
	most    int64
	refusal error
	log     *slog.Logger
	open    atomic.Int64
	warned  time.Time // used only by the goroutine that accepts
}

// mostTurnedAway is how many connections past the limit are kept for long enough to hear why they are refused.
const mostTurnedAway = 64

type turnedAwayKey struct{}

// newCrowd leaves some of the process's files to others, since a store that cannot open one must refuse publishes.
func newCrowd(most int, log *slog.Logger) *crowd {
	const mostSpared = 1024
	files, limit := mostOpenFiles(), "<listen connections>"
	if room := files - min(files/4, mostSpared); room < most {
		most, limit = room, "what ulimit -n "+strconv.Itoa(files)+" leaves for <listen connections>"
	}
	refusal := core.Errorf(core.CodeOverflow, "the number of connections is at the limit of %d (%s)", most, limit)
	return &crowd{most: int64(most), refusal: refusal, log: log}
}

// enter is a server's ConnContext.
func (c *crowd) enter(ctx context.Context, conn net.Conn) context.Context {
	excess := c.open.Add(1) - c.most
	if excess <= 0 {
		return ctx
	}
	if time.Since(c.warned) > time.Minute {
		c.warned = time.Now()
		c.log.Warn("refusing connections", "error", c.refusal)
	}
	if excess > min(mostTurnedAway, c.most) {
		_ = conn.Close()
	}
	return context.WithValue(ctx, turnedAwayKey{}, true)
}

func (c *crowd) leave() { c.open.Add(-1) }

// turnsAway answers a request whose connection came when the listener was full.
func (c *crowd) turnsAway(x *exchange) bool {
	if x.request.Context().Value(turnedAwayKey{}) == nil {
		return false
	}
	x.Header().Set("Connection", "close")
	x.fail(c.refusal)
	return true
}
