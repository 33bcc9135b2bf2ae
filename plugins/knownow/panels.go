package knownow

import (
	"net/http"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/microserver"
	"github.com/espalier-pubsub/espalier/plugins/knownow/routerconf"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/web"
)

const panelGroup = "KnowNow"

// Panels implements [panel.Provider] with the Event Router's four utilities.
func (s *server) Panels() []panel.Panel {
	return append([]panel.Panel{s.explorerPanel(), s.configPanel()}, microserver.Panels(panelGroup)...)
}

// whereabouts tells the scripts of the panels where the router answers.
func (s *server) whereabouts(w http.ResponseWriter, _ *http.Request, _ *core.Session) error {
	return web.ReplyJSON(w, map[string]string{"path": s.path})
}

func (s *server) configPanel() panel.Panel {
	return panel.Panel{
		Name: "kn-config", Title: "KN Config", Group: panelGroup,
		Doc:     "The router's parameters. A change applies at once, and outlasts a restart only if you save it under Configuration.",
		View:    s.viewConfig,
		Actions: []panel.Action{{Name: "apply", Label: "Apply", Params: params, Do: s.applyParameters}},
	}
}

func (s *server) viewConfig(*panel.Request) ([]panel.Section, error) {
	plot := func(title string, names ...string) panel.Chart {
		chart := panel.Chart{Title: title}
		for _, name := range names {
			chart.Series = append(chart.Series, panel.Series{Label: strings.ToUpper(name[:1]) + name[1:], Component: "knownow", Metric: "knownow_" + name})
		}
		return chart
	}
	return []panel.Section{
		plot("In use", "topics", "routes", "tunnels"), plot("Retained", "bytes"),
		panel.Form{Title: "Parameters", Action: "apply", Values: s.written},
	}, nil
}

// writtenParameters returns the parameters that a tag gives, in its own words.
func writtenParameters(tag *core.Element) panel.Values {
	values := panel.Values{}
	for _, p := range params {
		name := p.Spec().Name
		var texts []string
		for _, attr := range tag.Attrs {
			if strings.EqualFold(attr.Name, name) {
				texts = append(texts, attr.Value)
			}
		}
		for _, child := range tag.Children {
			if child.Is(name) {
				texts = append(texts, strings.TrimSpace(child.Text))
			}
		}
		if texts != nil {
			values[name] = strings.Join(texts, "\n")
		}
	}
	return values
}

func (s *server) applyParameters(r *panel.Request, args *core.Args) (string, error) {
	reconfigurer, err := s.reconfigurer(r.Session)
	if err != nil {
		return "", err
	}
	var names []string
	tag := core.NewElement("service", "use", "knownow")
	for _, p := range params {
		spec := p.Spec()
		names = append(names, spec.Name)
		for _, attr := range args.Element().Attrs {
			if attr.Name == spec.Name && attr.Value != spec.Default {
				tag.Add(&core.Element{Name: attr.Name, Text: attr.Value})
			}
		}
	}
	document, err := routerconf.Replace(reconfigurer.Configuration(), tag, names)
	if err == nil {
		err = s.putInForce(r.Context, reconfigurer, document)
	}
	return "The parameters are in force.", err
}
