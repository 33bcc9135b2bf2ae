package cli

import (
	"context"

	"github.com/espalier-pubsub/espalier/plugins/knownow/routerconf"
)

// configurationFile reads a configuration, which may be a knrouter.conf.
func (a *app) configurationFile(ctx context.Context, path string) (name string, text []byte, err error) {
	if name, text, err = a.document(ctx, path); err != nil || !routerconf.Is(text) {
		return name, text, err
	}
	return a.translate(name, text)
}

// translate gives the result another name in the same folder, so that its problems do not blame the file's lines.
func (a *app) translate(name string, text []byte) (string, []byte, error) {
	translation, err := routerconf.Translate(name, text)
	if err != nil {
		return name, nil, err
	}
	for _, line := range translation.Ignored {
		a.say("espalier: %s", line)
	}
	name, text = name+" (as XML)", translation.Configuration()
	a.remember(name, text)
	return name, text, nil
}
