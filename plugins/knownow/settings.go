package knownow

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/microserver"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/router"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/services/web"
)

var params = core.Params{
	core.String("path").Default("/kn").Doc("The path at which the router answers."),
	core.String("hostname").Repeated().Doc("A further name, with or without a port, under which a URL means this router."),
	core.String("persistent").Repeated().Doc("Topics and journals that are kept in the store. A * segment is any one segment, and /** the whole router."),
	core.String("expiry").Default("3600").Doc(`Seconds that an event is retained if neither it nor its topic says, or "infinity".`),
	core.Duration("reconnect").Default("60s").Positive().Doc("How long a journal keeps its events, and outlives its tunnel."),
	core.Duration("maxReconnect").Default("1h").Positive().Doc("The longest such time that a client may set for a journal."),
	core.Duration("reap").Default("30s").Positive().Doc("How often the memory of expired events is freed."),
	core.Duration("keepAlive").Default("30s").Positive().Doc("How often a tunnel shows that it is alive. Its client may stall for twice as long."),
	core.Size("retain").Default("64MiB").Positive().Doc("How much all topics together may retain."),
	core.Size("queue").Default("16MiB").Positive().Doc("How much one journal or off-host route may hold."),
	core.Size("maxLine").Default("8KiB").Positive().Doc("The longest path and query of a request."),
	core.Int("topics").Default("200000").Positive().Doc("How many topics there may be, journals and parents included."),
	core.Int("routes").Default("200000").Positive().Doc("How many routes there may be."),
	core.Int("tunnels").Default("50000").Positive().Doc("How many tunnels may be open."),
	core.Int("filters").Default("256").Positive().Doc("How many filters may be attached to topics and routes."),
	core.String("filterFolder").Doc("The folder whose files attached filters may read, such as stylesheets. Without it they read none."),
	core.String("tunnelHeader").Repeated().Doc(`An HTTP header for each tunnel, such as "proxy-hint: unbuffered".`),
	core.String("staticFiles").Doc("A folder of pages, which is served to anybody at every path that no other route has."),
	core.String("helpURL").Doc("Where do_method=help redirects to."),
	core.String("javascriptDomain").Doc("The document.domain that whoami sets."),
	core.String("javascriptServer").Doc("The router's URL for pages of other origins, which whoami sets as kn_server."),
}

type settings struct {
	routing       router.Settings
	path          string
	hostnames     []string
	keepAlive     time.Duration
	maxLine       int
	tunnelHeaders wire.Form
	written       map[string]string // the parameters as the configuration has them
	static        []web.Route       // one, if there is a folder of pages

	helpURL, javascriptDomain, javascriptServer string
}

func readSettings(a *core.Args) (settings, error) {
	s := settings{
		routing: router.Settings{
			Reconnect: a.Duration("reconnect"), MaxReconnect: a.Duration("maxReconnect"), Reap: a.Duration("reap"),
			Retain: a.Int("retain"), Queue: a.Int("queue"),
			Topics: a.Int("topics"), Routes: a.Int("routes"), Tunnels: a.Int("tunnels"), Filters: a.Int("filters"),
		},
		hostnames: a.Strings("hostname"), keepAlive: a.Duration("keepAlive"), maxLine: a.Int("maxLine"),
		helpURL: a.String("helpURL"), javascriptDomain: a.String("javascriptDomain"), javascriptServer: strings.TrimRight(a.String("javascriptServer"), "/"),
	}
	s.written = writtenParameters(a.Element())
	var problems []error
	check := func(name string, err error) {
		if err != nil {
			problems = append(problems, a.Errorf(name, "%w", err))
		}
	}
	var err error
	if s.path, err = wire.Topic(a.String("path")); err == nil && s.path == wire.Root {
		err = errors.New("the router needs a path of its own, such as /kn")
	}
	check("path", err)
	s.routing.Expiry, err = wire.Seconds("expiry", a.String("expiry"))
	check("expiry", err)
	s.routing.Persistent, err = anyPattern(a.Strings("persistent"))
	check("persistent", err)
	s.tunnelHeaders, err = readHeaders(a.Strings("tunnelHeader"))
	check("tunnelHeader", err)
	_, err = url.Parse(s.helpURL)
	check("helpURL", err)
	s.routing.FilterFolder, err = a.Path("filterFolder")
	problems = append(problems, err)
	if folder, err := a.Path("staticFiles"); err != nil {
		problems = append(problems, err)
	} else if folder != "" {
		route, err := microserver.Static(folder)
		check("staticFiles", err)
		s.static = append(s.static, route)
	}
	return s, errors.Join(problems...)
}

func anyPattern(patterns []string) (func(topic string) bool, error) {
	var tests []func(string) bool
	for _, pattern := range patterns {
		matches, err := core.TopicPattern(pattern)
		if err != nil {
			return nil, err
		}
		tests = append(tests, matches)
	}
	return func(topic string) bool {
		return slices.ContainsFunc(tests, func(matches func(string) bool) bool { return matches(topic) })
	}, nil
}

func readHeaders(lines []string) (headers wire.Form, err error) {
	for _, line := range lines {
		name, value, found := strings.Cut(line, ":")
		switch name = strings.TrimSpace(name); {
		case !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return nil, errors.New(core.Quote(line) + ` is not an HTTP header, such as "proxy-hint: unbuffered"`)
		case slices.Contains([]string{"content-length", "transfer-encoding", "connection"}, strings.ToLower(name)):
			return nil, errors.New("a tunnel cannot have the header " + name + ", as it ends only with its connection")
		}
		headers = append(headers, wire.Param{Name: name, Value: strings.TrimSpace(value)})
	}
	return headers, nil
}
