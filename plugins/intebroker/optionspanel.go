package intebroker

import (
	"slices"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/safestore"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// optionsPanel has InteBroker's options, each of which is some entry of the configuration.
var optionsPanel = panel.Panel{
	Name: "intebroker-options", Title: "Options", Group: group,
	Doc:  "Each form changes the running configuration. Save that on the configuration panel if it is to outlast a restart.",
	View: viewOptions,
	Actions: []panel.Action{
		{Name: "messages", Label: "Apply", Params: append(slices.Clone(optionParams), safestoreParam), Do: amending(setMessages)},
		{Name: "network", Label: "Apply", Do: amending(setNetwork), Params: core.Params{
			core.Bool("discovery").Default("false").Doc("Whether the service answers to its name on the local network."),
			core.String("name").Default(defaultName).Doc("The name by which clients then find it."),
			core.Bool("pulse").Default("false").Doc("Whether it sends pulse statistics, for espalier monitor."),
		}},
		{Name: "administrators", Label: "Apply", Do: amending(setAdministrators), Params: core.Params{
			core.Choice("from", "none", "listed", "all").Default("none").Doc("Which other machines may administer the service without credentials."),
			core.String("address").Repeated().Doc("With listed, the addresses or CIDR ranges, one to a line."),
		}},
	},
}

const defaultName = "BROKER"

var everywhere = []string{"0.0.0.0/0", "::/0"}

func viewOptions(r *panel.Request) ([]panel.Section, error) {
	b := r.Session.Broker()
	set, yesNo := optionsOf(b), strconv.FormatBool
	name, from := defaultName, "listed"
	for _, args := range settingsOf(b, "discovery") {
		name = args.String("name")
	}
	var addresses []string
	for _, args := range settingsOf(b, "allow") {
		addresses = append(addresses, strings.Fields(strings.Join(args.Strings("admin"), " "))...)
	}
	if len(addresses) == 0 {
		from = "none"
	} else if slices.Equal(addresses, everywhere) {
		from, addresses = "all", nil
	}
	fixed := panel.Figures{Title: "Set at start-up"}
	for _, args := range settingsOf(b, "listen") {
		fixed.Items = append(fixed.Items, panel.Figure{Label: "Address", Value: panel.Code(args.String("address"))})
	}
	for _, args := range settingsOf(b, mailbox.Mailbox.Name) {
		fixed.Items = append(fixed.Items, panel.Figure{Label: "Queue threshold", Value: args.Int("threshold")})
	}
	fixed.Items = append(fixed.Items, panel.Figure{Label: "Save or reset", Value: panel.Link{Text: "Configuration", Panel: "configuration"}})
	return []panel.Section{
		fixed,
		panel.Form{Title: "Messages", Action: "messages", Values: panel.Values{
			"format": set.format, "loadTopics": yesNo(set.loadTopics), "pauseWait": set.pauseWait.String(), "safestore": yesNo(selects(b, safestore.Service.Name)),
		}},
		panel.Form{Title: "Discovery and pulse", Action: "network", Values: panel.Values{
			"discovery": yesNo(selects(b, "discovery")), "name": name, "pulse": yesNo(selects(b, "pulse")),
		}},
		panel.Form{Title: "Remote administration", Action: "administrators", Values: panel.Values{"from": from, "address": strings.Join(addresses, "\n")}},
	}, nil
}

func setMessages(a *amendment, args *core.Args) error {
	pack := core.NewElement("pack", "use", optionsService.Name)
	pack.Attrs = append(pack.Attrs, attrsOf(args, optionParams)...)
	if len(a.find("service", safestore.Service.Name)) == 0 {
		pack.Attrs = append(pack.Attrs, core.Attr{Name: "safestore", Value: strconv.FormatBool(args.Bool("safestore"))})
	} else if !args.Bool("safestore") {
		a.drop("service", safestore.Service.Name)
	}
	a.drop("", optionsService.Name)
	a.add = append(a.add, pack)
	return nil
}

func setNetwork(a *amendment, args *core.Args) error {
	if !args.Bool("pulse") {
		a.drop("service", "pulse")
	} else if len(a.find("service", "pulse")) == 0 {
		a.addService(core.NewElement("service", "use", "pulse"))
	}
	discovery := core.NewElement("service", "use", "discovery")
	for _, written := range a.drop("service", "discovery") {
		discovery = without(written, "name")
	}
	if args.Bool("discovery") {
		discovery.Attrs = append(discovery.Attrs, core.Attr{Name: "name", Value: args.String("name")})
		a.addService(discovery)
	}
	return nil
}

func setAdministrators(a *amendment, args *core.Args) error {
	addresses := args.Strings("address")
	switch from := args.String("from"); {
	case from == "listed" && len(addresses) == 0:
		return args.Errorf("from", "listed needs at least one address")
	case from == "all":
		addresses = everywhere
	case from == "none":
		addresses = nil
	}
	for _, written := range a.find("", "allow") {
		if rest := without(written.Element, "admin"); !rest.Equal(written.Element) {
			a.remove = append(a.remove, written.inSection(written.Element))
			if len(rest.Without("use").Attrs)+len(rest.Children) > 0 {
				a.add = append(a.add, written.inSection(rest))
			}
		}
	}
	if len(addresses) > 0 {
		a.add = append(a.add, core.NewElement("allow", "admin", strings.Join(addresses, " ")))
	}
	return nil
}
