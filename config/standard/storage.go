package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

// The store touches the disk only once it is given a directory.
var storage = group{members: []core.Component{pebblestore.Store, mailbox.Mailbox}}
