// Package sources is CASSIUS's directory of event sources: accounts, a hierarchy of objects in each, and types
// that say which events an object gives. It has the service, the protocol that registers and browses, and the
// operator that subscribes to a part of a hierarchy.
package sources

import (
	"iter"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/records"
)

const serviceName = "sources"

// The actions that an authorizer is asked about. The name of the access is the account's, or empty for the
// types that all accounts share.
const (
	ActionRegister core.Action = "register"
	ActionBrowse   core.Action = "browse"
)

// Service holds the directory.
var Service = core.Service{
	Name:    serviceName,
	Doc:     "Holds the directory of event sources: accounts, their objects and the objects' types.",
	Example: `<service use="sources" memory="64MiB"/>`,
	Params:  core.Params{records.MemoryParam},
	Rules:   records.AfterLedger,
	New: func(s *core.Setup) (any, error) {
		previous, _ := core.Find[directory](s.Broker())
		return directory{records.Open(s, serviceName, previous.table)}, nil
	},
}

var needsService = core.Rules{Needs: []string{"service:" + serviceName}}

type directory struct{ table *records.Table }

func findDirectory(scope core.Scope) (directory, error) {
	d, ok := core.Find[directory](scope)
	if !ok {
		return d, core.Errorf(core.CodeMissingNeed, "the service %s is not selected", core.Quote(serviceName))
	}
	return d, nil
}

// A key is a letter and some names, with a zero byte between them. The records have the fields that the
// protocol lists; the two indexes have none.
const (
	accounts  = "a" // account
	objects   = "o" // account, object
	types     = "t" // account or "", type
	children  = "c" // account, parent or "", object
	instances = "i" // type, account, object

	separator = "\x00"
)

func key(parts ...string) string { return strings.Join(parts, separator) }

func prefix(parts ...string) string { return key(parts...) + separator }

// names visits what follows the given parts in the keys that begin with them.
func (d directory) names(parts ...string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range d.table.Under(prefix(parts...), "") {
			if !yield(name) {
				return
			}
		}
	}
}

func (d directory) has(parts ...string) bool {
	return d.table.Get(key(parts...)).Type() != core.TypeAbsent
}

// suggesting returns the error for an unknown name, with the nearest of the first few candidates.
func suggesting(missing, name string, candidates iter.Seq[string]) error {
	const mostCandidates = 200
	var known []string
	for candidate := range candidates {
		if known = append(known, candidate); len(known) == mostCandidates {
			break
		}
	}
	return core.Errorf(core.CodeNotFound, "%s %s%s", missing, core.Quote(name), core.Suggest(name, known))
}

// record makes one of fields given as name, text, name, text, and leaves out the empty ones.
func record(pairs ...string) core.Value {
	var fields []core.Field
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			fields = append(fields, core.Field{Name: pairs[i], Value: core.StringValue(pairs[i+1])})
		}
	}
	return core.RecordValue(fields...)
}

func field(record core.Value, name string) string {
	for _, f := range record.Fields() {
		if f.Name == name {
			return f.Value.String()
		}
	}
	return ""
}

func element(tag string, record core.Value) *core.Element {
	e := core.NewElement(tag)
	for _, f := range record.Fields() {
		e.Add(&core.Element{Name: f.Name, Text: f.Value.String()})
	}
	return e
}
