package sources

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

func accountRecord(name, description string) core.Value {
	return record("accountName", name, "description", description)
}

// checkAccount authorizes first, so that a refusal does not tell which accounts exist.
func (x *exchange) checkAccount(action core.Action, account string) error {
	if err := x.authorize(action, account); err != nil || x.has(accounts, account) {
		return err
	}
	return core.Errorf(core.CodeNotFound, "there is no account %s: <listAccounts/> lists them, and <registerAccount> makes one", core.Quote(account))
}

// registerAccount lets a source say the same again each time that it starts.
func (x *exchange) registerAccount(a *core.Args) error {
	account := a.String("accountName")
	if err := x.authorize(ActionRegister, account); err != nil {
		return err
	}
	wanted := accountRecord(account, a.String("description"))
	if x.has(accounts, account) && !x.table.Get(key(accounts, account)).Identical(wanted) {
		return core.Errorf(core.CodeConflict, "the account %s exists with another description: use <changeAccount>", core.Quote(account))
	}
	x.edit.Put(key(accounts, account), wanted)
	return nil
}

func (x *exchange) unregisterAccount(a *core.Args) error {
	account := a.String("accountName")
	if err := x.checkAccount(ActionRegister, account); err != nil {
		return err
	}
	x.eraseAccount(account)
	return nil
}

func (x *exchange) eraseAccount(account string) (held []object, defined []core.Value) {
	held, _ = x.subtree(account, "")
	for _, o := range held {
		x.erase(o)
	}
	for _, name := range slices.Collect(x.names(types, account)) {
		defined = append(defined, x.table.Get(key(types, account, name)))
		x.edit.Delete(key(types, account, name))
	}
	x.edit.Delete(key(accounts, account))
	return held, defined
}

func (x *exchange) changeAccount(a *core.Args) error {
	account := a.String("accountName")
	if err := x.checkAccount(ActionRegister, account); err != nil {
		return err
	}
	description := changed(a, "newDescription", field(x.table.Get(key(accounts, account)), "description"))
	name := changed(a, "newAccountName", account)
	if name != account {
		if err := x.renameAccount(account, name); err != nil {
			return err
		}
	}
	x.edit.Put(key(accounts, name), accountRecord(name, description))
	return nil
}

func (x *exchange) renameAccount(from, to string) error {
	if err := x.authorize(ActionRegister, to); err != nil {
		return err
	}
	if x.has(accounts, to) {
		return core.Errorf(core.CodeConflict, "there is an account %s already", core.Quote(to))
	}
	held, defined := x.eraseAccount(from)
	for _, o := range held {
		o.account = to
		x.write(o)
		if err := x.edit.Overflow(); err != nil { // at once, since a long name multiplies
			return err
		}
	}
	for _, t := range defined {
		x.edit.Put(key(types, to, field(t, "typeName")), t)
	}
	return nil
}

func (x *exchange) listAccounts(a *core.Args) error {
	list := x.list("accountList")
	for _, account := range a.Strings("accountName") {
		if err := x.checkAccount(ActionBrowse, account); err != nil {
			return err
		}
		if err := x.page.Add(list, element("account", x.table.Get(key(accounts, account)))); err != nil {
			return err
		}
	}
	if a.Has("accountName") {
		return nil
	}
	add := x.page.Lister(list, a.String("after"))
	for account, r := range x.table.Under(prefix(accounts), a.String("after")) {
		if x.authorize(ActionBrowse, account) == nil && !add(account, element("account", r)) {
			break
		}
	}
	return nil
}
