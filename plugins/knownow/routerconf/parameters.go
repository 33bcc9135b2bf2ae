package routerconf

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// counterpart is the parameter of the service "knownow" that one of the file's becomes.
type counterpart struct {
	parameter string
	convert   func(value string) (string, error)
	repeated  bool
}

// counterparts is by the file's names, in lower case.
var counterparts = map[string]counterpart{
	"url":                        {"path", wire.Topic, false},
	"hostname":                   {"hostname", host, true},
	"default_kn_expires":         {"expiry", life, false},
	"journalreconnecttimeout":    {"reconnect", seconds, false},
	"maxjournalreconnecttimeout": {"maxReconnect", seconds, false},
	"reaper_interval":            {"reap", seconds, false},
	"maxline":                    {"maxLine", size, false},
	"maxconnections":             {"tunnels", count, false},
	"tunnel_header":              {"tunnelHeader", asWritten, true},
	"help_url":                   {"helpURL", asWritten, false},
	"javascript_domain":          {"javascriptDomain", asWritten, false},
	"javascript_kn_server":       {"javascriptServer", serverURL, false},
	"atomic_topic":               {"persistent", wire.Topic, true},
	"atomic_router":              {"persistent", wholeRouterIfTrue, true},
	"persistence_module":         {"persistent", func(string) (string, error) { return wholeRouter, nil }, true},
}

func serviceParameters() (names []string) {
	for _, c := range counterparts {
		names = append(names, c.parameter)
	}
	return names
}

const noThreads = "connections need no threads of their own"

// reasons say why some of the manual's parameters are ignored.
var reasons = map[string]string{
	"maxthreads": noThreads, "tunnel_threads": noThreads,
	"maxkeepalive":         "any number of connections are kept alive",
	"js_microserver":       "the library is built in",
	"license_dir":          "there is no licence file",
	"persistence_file":     "the store is in the folder that --data names",
	"persistence_interval": "what is persistent is stored before its request is answered",
	"filter_module":        "C++ modules are not loaded; every registered filter can be attached",
	"cluster":              "serve --cluster makes routers one",
	"local_host":           "a node of a cluster is known by its listener's address",
}

const wholeRouter = "/**"

func wholeRouterIfTrue(value string) (string, error) {
	switch strings.ToLower(value) {
	case "true", "on", "yes", "1":
		return wholeRouter, nil
	case "false", "off", "no", "0":
		return "", nil
	}
	return "", errors.New("it must be true or false")
}

func asWritten(value string) (string, error) { return value, nil }

// serverURL takes the manual's own example too, which has backslashes.
func serverURL(value string) (string, error) {
	if scheme, rest, found := strings.Cut(value, `:\`); found {
		value = scheme + "://" + strings.TrimLeft(rest, `\`)
	}
	_, err := url.Parse(value)
	return value, err
}

func host(value string) (string, error) {
	if !strings.Contains(value, "://") {
		return value, nil
	}
	u, err := url.Parse(value)
	if err != nil {
		return "", err
	}
	return u.Host, nil
}

func life(value string) (string, error) {
	_, err := wire.Seconds("the time", value)
	return value, err
}

func count(value string) (string, error) {
	if n, err := strconv.ParseInt(value, 10, 32); err != nil || n < 1 {
		return "", errors.New("it must be a whole number above zero")
	}
	return strings.TrimPrefix(value, "+"), nil
}

func seconds(value string) (string, error) {
	value, err := count(value)
	return value + "s", err
}

func port(value string) (string, error) {
	if _, err := strconv.ParseUint(value, 10, 16); err != nil {
		return "", errors.New("it must be a port, from 0 to 65535")
	}
	return value, nil
}

// size reads K and M as the manual means them, in powers of two.
func size(value string) (string, error) {
	number := strings.TrimSuffix(strings.ToUpper(value), "B")
	if strings.HasSuffix(number, "K") || strings.HasSuffix(number, "M") {
		value = number + "iB"
	}
	if bytes, err := core.ParseSize(value); err != nil || bytes < 1 {
		return "", errors.New("it must be a number of bytes, such as 8192 or 8K")
	}
	return value, nil
}
