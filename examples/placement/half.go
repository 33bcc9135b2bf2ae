package main

import (
	"context"

	"github.com/espalier-pubsub/espalier/adapters/remote"
	"github.com/espalier-pubsub/espalier/core"
)

var ownTuples = core.Service{
	Name:    "ownTuples",
	Doc:     "In a client, puts a prefix before the name of each tuple that <tuplespace> asks the server about.",
	Example: `<service use="ownTuples" prefix="watcher."/>`,
	Params:  core.Params{core.String("prefix").Default("watcher.").Doc("What keeps this client's tuples apart from others'.")},
	New: func(s *core.Setup) (any, error) {
		prefix := s.String("prefix")
		return remote.Half{Tag: "tuplespace", Handle: func(ctx context.Context, request *core.Element, server remote.Ask) (*core.Element, error) {
			for _, command := range request.Children {
				for i, attr := range command.Attrs {
					if attr.Name == "attribute" {
						command.Attrs[i].Value = prefix + attr.Value
					}
				}
			}
			return server(ctx, request)
		}}, nil
	},
}
