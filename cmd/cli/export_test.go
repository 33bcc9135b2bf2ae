package cli

import (
	"context"

	"github.com/espalier-pubsub/espalier/core"
)

// RunOn is Run on other clocks.
func RunOn(ctx context.Context, clock, brokerClock core.Clock, args []string, streams Streams, extra ...core.Component) int {
	if clock == nil {
		return Run(ctx, args, streams, extra...)
	}
	return (&app{Streams: streams, extra: extra, clock: clock, brokerClock: brokerClock}).run(ctx, args)
}

var ProgressLine = progressLine
