package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/attributes"
	"github.com/espalier-pubsub/espalier/filters/dedupe"
	"github.com/espalier-pubsub/espalier/filters/performance"
	"github.com/espalier-pubsub/espalier/filters/ratelimit"
	"github.com/espalier-pubsub/espalier/filters/types"
	"github.com/espalier-pubsub/espalier/plugins/protocol/configuration"
	"github.com/espalier-pubsub/espalier/services/metrics"
)

// Filters change or cost something on every event, so each must be asked for.
var configuring = group{
	members: []core.Component{configuration.Configuration, metrics.Metrics},
	optional: []core.Component{
		types.Types, dedupe.Dedupe, ratelimit.RateLimit, performance.Input, performance.Output,
		attributes.Set, attributes.Rename, attributes.Remove, attributes.SetOutput, attributes.RenameOutput, attributes.RemoveOutput,
	},
}
