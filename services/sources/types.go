package sources

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// shared stands for the account of a type that was defined without one, as CASSIUS's own message does it.
const shared = ""

// owner returns who defines a type for an account: the account itself hides a shared type.
func (d directory) owner(account, typeName string) (owner string, found bool) {
	if d.has(types, account, typeName) {
		return account, true
	}
	return shared, d.has(types, shared, typeName)
}

func (d directory) typeNames(account string) []string {
	names := slices.AppendSeq(slices.Collect(d.names(types, account)), d.names(types, shared))
	slices.Sort(names)
	return slices.Compact(names)
}

func (d directory) noType(account, typeName string) error {
	return suggesting("the account "+core.Quote(account)+" has no type", typeName, slices.Values(d.typeNames(account)))
}

// needType checks an object's type last, because CASSIUS's requests define types after the objects.
func (x *exchange) needType(o object, a *core.Args) {
	x.lastChecks = append(x.lastChecks, func() error {
		if _, found := x.owner(o.account, o.typeName); found || !x.has(instances, o.typeName, o.account, o.id) {
			return nil
		}
		return a.Element().Position.Locate(x.noType(o.account, o.typeName))
	})
}

func (x *exchange) defineType(a *core.Args) error {
	account, name := a.String("accountName"), a.String("typeName")
	check := x.checkAccount
	if account == shared {
		check = x.authorize
	}
	if err := check(ActionRegister, account); err != nil {
		return err
	}
	fields := []string{"typeName", name, "description", a.String("description")}
	for _, event := range a.Strings("associatedEvent") {
		fields = append(fields, "associatedEvent", event)
	}
	x.edit.Put(key(types, account, name), record(fields...))
	return nil
}

func (x *exchange) removeType(a *core.Args) error {
	account, name := a.String("accountName"), a.String("typeName")
	if account != shared {
		if err := x.checkAccount(ActionBrowse, account); err != nil {
			return err
		}
	}
	owner, found := x.owner(account, name)
	if err := x.authorize(ActionRegister, owner); err != nil {
		return err
	}
	if !found {
		return x.noType(account, name)
	}
	x.edit.Delete(key(types, owner, name))
	for instance := range x.names(instances, name) {
		account, id, _ := strings.Cut(instance, separator)
		if _, found := x.owner(account, name); !found {
			return core.Errorf(core.CodeInUse, "the object %s of the account %s has the type %s", core.Quote(id), core.Quote(account), core.Quote(name))
		}
	}
	return nil
}

func (x *exchange) listTypes(a *core.Args) error {
	account, after, names := a.String("accountName"), a.String("after"), a.Strings("typeName")
	if err := x.checkAccount(ActionBrowse, account); err != nil {
		return err
	}
	if len(names) == 0 {
		names = x.typeNames(account)
	}
	slices.Sort(names)
	add := x.page.Lister(x.list("typeList"), after)
	for _, name := range names {
		owner, found := x.owner(account, name)
		if !found {
			return x.noType(account, name)
		}
		if name > after && !add(name, element("type", x.table.Get(key(types, owner, name)))) {
			break
		}
	}
	return nil
}
