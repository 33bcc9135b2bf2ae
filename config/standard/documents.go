package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/xsd"
	"github.com/espalier-pubsub/espalier/filters/xslt"
)

// A build without libxml2 has these too, so that selecting one says how to get it.
var documents = group{optional: []core.Component{xsd.Filter, xslt.Input, xslt.Output}}
