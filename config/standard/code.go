package standard

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/subscription/define"
	"github.com/espalier-pubsub/espalier/plugins/wasm"
)

var code = group{optional: []core.Component{define.Define, wasm.Wasm, wasm.Uploads}}
