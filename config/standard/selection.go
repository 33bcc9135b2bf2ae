package standard

import (
	"github.com/espalier-pubsub/espalier/adapters/content"
	topicswitch "github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
	"github.com/espalier-pubsub/espalier/plugins/subscription/require"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
	"github.com/espalier-pubsub/espalier/plugins/subscription/xpath"
)

// The content dispatcher indexes topics too, so the switch would only add a second look-up to each event.
var selection = group{
	members:  []core.Component{content.Dispatcher, filter.Filter, require.Require, topic.Topic, xpath.XPath, push.Push},
	optional: []core.Component{topicswitch.Dispatcher},
}
