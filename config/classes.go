package config

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

const classPrefix = "edu.uci.isr.yancees."

// counterpart is the component that does the job of one of the original's classes.
type counterpart struct{ section, name string }

var counterparts = map[string]counterpart{
	"server.dispatcher.switcher.FastSwitcherAdapter":         {"dispatcher", "topic"},
	"server.dispatcher.contentbased.ContentBasedCoreAdapter": {"dispatcher", "content"},
	"server.dispatcher.siena.SienaLocalAdapter":              {"dispatcher", "content"}, // Siena's matching, inside the process
	"server.dispatcher.siena.SienaRemoteAdapter":             {"dispatcher", "siena"},
	"server.dispatcher.elvin.ElvinAdapter":                   {"dispatcher", "elvin"},
	"client.dispatcher.yancees.YanceesAdapter":               {"dispatcher", "remote"},

	"server.plugin.subscription.require.RequirePlugin":             {"subscription", "require"},
	"server.plugin.subscription.filter.FilterPlugin":               {"subscription", "filter"},
	"server.plugin.subscription.correlation.AndPlugin":             {"subscription", "and"},
	"server.plugin.subscription.correlation.OrPlugin":              {"subscription", "or"},
	"server.plugin.subscription.correlation.ThenPlugin":            {"subscription", "then"},
	"server.plugin.subscription.sequence.SequencePlugin":           {"subscription", "sequence"},
	"server.plugin.subscription.rule.RulePlugin":                   {"subscription", "rule"},
	"server.plugin.subscription.edemrule.RulePlugin":               {"subscription", "rule"},
	"server.plugin.subscription.edemguard.GuardPlugin":             {"subscription", "rule"},
	"server.plugin.subscription.edempattern.PatternPlugin":         {"subscription", "pattern"},
	"server.plugin.subscription.edemstatefilter.StateFilterPlugin": {"subscription", "stateFilter"},

	"server.plugin.notification.push.PushPlugin": {"notification", "push"},
	"server.plugin.notification.pull.PullPlugin": {"notification", "pull"},

	"server.plugin.protocol.tuplespace.RemoteTupleSpacePluginImplementation":   {"protocol", "tuplespace"},
	"server.plugin.protocol.polling.PollProtocolPlugin":                        {"protocol", "poll"},
	"server.plugin.protocol.mobility.MobilityProtocolPlugin":                   {"protocol", "moveOut"},
	"server.plugin.protocol.peerpublish.PeerPublishPlugin":                     {"protocol", "peers"},
	"server.plugin.protocol.peerpublish.RemotePeerPublishPluginImplementation": {"protocol", "peers"},

	"server.filter.performance.InputPerformanceFilter":     {"inputFilters", "performance"},
	"server.filter.peerpublisher.PeerPublisherInputFilter": {"inputFilters", "peers"},
	"server.filter.performance.OutputPerformanceFilter":    {"outputFilters", "performance"},

	"server.service.edemtuplespace.TupleSpace": {"services", "tuplespace"},
	"server.service.cassius.CassiusService":    {"services", "sources"},
	"server.service.jmdns.JmDNSService":        {"services", "discovery"},
}

// companions are services that a class stands for beside its counterpart.
var companions = map[string]string{
	classPrefix + "server.filter.peerpublisher.PeerPublisherInputFilter": "nearbyPeers", // the original knows peers only by mDNS
}

func counterpartOf(class string) (counterpart, bool) {
	short, ours := strings.CutPrefix(class, classPrefix)
	c, ok := counterparts[short]
	return c, ours && ok
}

// ComponentOf returns the name of the component that does the job of one of the original's Java classes.
func ComponentOf(class string) (name string, ok bool) {
	c, ok := counterpartOf(class)
	return c.name, ok
}

var classRole = regexp.MustCompile(`^.*\.|(Adapter|Plugin|Filter|Service)$`)

// suggestClass leaves out a class's package and role, which make any two names look alike.
func suggestClass(s section, class string) string {
	stem := func(class string) string { return classRole.ReplaceAllString(class, "") }
	full := map[string]string{}
	for _, short := range slices.Sorted(maps.Keys(counterparts)) {
		if counterparts[short].section == s.tag() {
			full[stem(short)] = classPrefix + short
		}
	}
	wrong, stems := stem(class), slices.Sorted(maps.Keys(full))
	near, _ := nearest(wrong, stems)
	var meant []string
	for _, right := range stems {
		if right == near || wrong != "" && (strings.HasPrefix(right, wrong) || strings.HasPrefix(wrong, right)) {
			meant = append(meant, quoteClass(full[right]))
		}
	}
	if len(meant) > 0 {
		return "; did you mean " + strings.Join(meant, " or ") + "?"
	}
	return "; select a component by its name instead, as " + s.selection("NAME")
}

// quoteClass is [core.Quote] for text whose end matters most.
func quoteClass(class string) string {
	const longest = 200
	if len(class) > longest {
		return core.Quote(class)
	}
	return strconv.Quote(class)
}
