package console

import (
	"context"
	"net/http"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/web"
)

// editable is what the console needs of a broker's [core.Reconfigurer]; a config.Running is one.
type editable interface {
	Check(document []byte) error
	Mask(root *core.Element) *core.Element
	Save(ctx context.Context) error
	Reset(ctx context.Context) error
	Saved() (file string, applies, inForce bool)
}

func configurationOf(session *core.Session) (editable, error) {
	if configuration, ok := session.Broker().Reconfigurer().(editable); ok {
		return configuration, nil
	}
	return nil, core.Errorf(core.CodeNotFound, "this service was not started from a configuration")
}

var configurationPanel = panel.Panel{
	Name: "configuration", Title: "Configuration", Doc: "A change applies at once, in full or not at all. It outlasts a restart only if you save it.",
	View:  viewConfiguration,
	Files: embeddedFolder("panels/configuration"),
	Actions: []panel.Action{
		{
			Name: "save", Label: "Save for start-up",
			Do: withConfiguration(editable.Save, "The configuration in force will run at the next start."),
		},
		{
			Name: "reset", Label: "Reset",
			Confirm: "Go back to the original configuration, and delete the saved one?",
			Do:      withConfiguration(editable.Reset, "The original configuration is in force, and none is saved."),
		},
	},
}

func withConfiguration(do func(editable, context.Context) error, done string) func(*panel.Request, *core.Args) (string, error) {
	return func(r *panel.Request, _ *core.Args) (string, error) {
		configuration, err := configurationOf(r.Session)
		if err != nil {
			return "", err
		}
		return done, do(configuration, r.Context)
	}
}

func viewConfiguration(r *panel.Request) ([]panel.Section, error) {
	configuration, err := configurationOf(r.Session)
	if err != nil {
		return nil, err
	}
	file, applies, inForce := configuration.Saved()
	next := panel.Badge{Text: "the original"}
	if inForce {
		next = panel.Badge{Text: "the one in force", Tone: panel.Good}
	} else if applies {
		next = panel.Badge{Text: "one saved earlier", Tone: panel.Warning}
	}
	figures := panel.Figures{
		Title:   "Start-up",
		Items:   []panel.Figure{{Label: "Version in force", Value: r.Session.Broker().Generation()}, {Label: "The next start runs", Value: next}},
		Buttons: []panel.Button{{Action: "reset"}},
	}
	if file != "" {
		figures.Items = append(figures.Items, panel.Figure{Label: "Saves to", Value: panel.Code(file)})
		figures.Buttons = []panel.Button{{Action: "save"}, {Action: "reset"}}
	}
	return []panel.Section{figures}, nil
}

func checkConfiguration(r *http.Request, session *core.Session) (any, error) {
	configuration, err := configurationOf(session)
	if err != nil {
		return nil, err
	}
	text, err := web.ReadText(r, session.Broker().Limits().Request, "request")
	if err != nil {
		return nil, err
	}
	return verdict(configuration.Check(text)), nil
}
