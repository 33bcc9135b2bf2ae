package sources

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

func (d directory) noObject(account, id string) error {
	return suggesting("the account "+core.Quote(account)+" has no object", id, d.names(objects, account))
}

// checkPlace reports why an object with so many levels below it cannot stand under its parent.
func (d directory) checkPlace(o object, height int) error {
	if o.parent != "" && !d.has(objects, o.account, o.parent) {
		return d.noObject(o.account, o.parent)
	}
	if d.level(o.account, o.parent)+1+height > mostLevels {
		return core.Errorf(core.CodeTooLarge, "under %s the hierarchy would have more than %d levels", core.Quote(o.parent), mostLevels)
	}
	return nil
}

// newObject lets a source say the same again each time that it starts.
func (x *exchange) newObject(a *core.Args) error {
	o := object{a.String("objectName"), a.String("objectId"), a.String("accountName"), a.String("objectType"), a.String("parentId"), a.String("description")}
	if err := x.checkAccount(ActionRegister, o.account); err != nil {
		return err
	}
	if existing, found := x.object(o.account, o.id); found && existing != o {
		return core.Errorf(core.CodeConflict, "the account %s has another object with the id %s: use <modifyObject>", core.Quote(o.account), core.Quote(o.id))
	}
	if err := x.checkPlace(o, 0); err != nil {
		return err
	}
	x.write(o)
	x.needType(o, a)
	return nil
}

func (x *exchange) removeObject(a *core.Args) error {
	account, id := a.String("accountName"), a.String("objectId")
	if err := x.checkAccount(ActionRegister, account); err != nil {
		return err
	}
	all, _ := x.subtree(account, id)
	if len(all) == 0 {
		return x.noObject(account, id)
	}
	for _, o := range all {
		x.erase(o)
	}
	return nil
}

func (x *exchange) modifyObject(a *core.Args) error {
	old, err := x.identify(a)
	if err != nil {
		return err
	}
	o := object{
		changed(a, "newObjectName", old.name), changed(a, "newObjectId", old.id), old.account,
		changed(a, "newObjectType", old.typeName), changed(a, "newParentId", old.parent), changed(a, "newDescription", old.description),
	}
	if err := x.checkChange(old, o); err != nil {
		return err
	}
	x.erase(old)
	x.write(o)
	x.needType(o, a)
	if o.id == old.id {
		return nil
	}
	return x.adoptChildren(o, old.id)
}

func (x *exchange) adoptChildren(parent object, formerID string) error {
	for _, id := range slices.Collect(x.names(children, parent.account, formerID)) {
		child, _ := x.object(parent.account, id)
		x.erase(child)
		child.parent = parent.id
		x.write(child)
		if err := x.edit.Overflow(); err != nil { // at once, since a long id multiplies
			return err
		}
	}
	return nil
}

func (d directory) checkChange(old, o object) error {
	switch {
	case o.id != old.id && d.has(objects, o.account, o.id):
		return core.Errorf(core.CodeConflict, "the account %s has an object with the id %s already", core.Quote(o.account), core.Quote(o.id))
	case o.parent == old.parent:
		return nil
	case d.climb(o.account, o.parent, func(id string) bool { return id == old.id }):
		return core.Errorf(core.CodeCycle, "%s cannot move under %s, which is part of it", core.Quote(old.id), core.Quote(o.parent))
	}
	_, height := d.subtree(old.account, old.id)
	return d.checkPlace(o, height)
}

// identify finds the object to modify. CASSIUS's own message gives its name and id, but not its account.
func (x *exchange) identify(a *core.Args) (object, error) {
	id, candidates := a.String("objectId"), x.names(accounts)
	if account := a.String("accountName"); account != "" {
		if err := x.checkAccount(ActionRegister, account); err != nil {
			return object{}, err
		}
		candidates = slices.Values([]string{account})
	}
	var fitting []object
	for account := range candidates {
		o, found := x.object(account, id)
		if found && o.name == changed(a, "objectName", o.name) && x.authorize(ActionRegister, account) == nil {
			fitting = append(fitting, o)
		}
	}
	switch {
	case len(fitting) > 1:
		return object{}, core.Errorf(core.CodeConflict, "both %s and %s have an object %s: give the accountName",
			core.Quote(fitting[0].account), core.Quote(fitting[1].account), core.Quote(id))
	case len(fitting) == 1:
		return fitting[0], nil
	case a.Has("objectName"):
		return object{}, core.Errorf(core.CodeNotFound, "no object has the id %s and the name %s", core.Quote(id), core.Quote(a.String("objectName")))
	case a.Has("accountName"):
		return object{}, x.noObject(a.String("accountName"), id)
	}
	return object{}, core.Errorf(core.CodeNotFound, "no object has the id %s", core.Quote(id))
}

func (x *exchange) listObjects(a *core.Args) error {
	account, id, after := a.String("accountName"), a.String("objectId"), a.String("after")
	if err := x.checkAccount(ActionBrowse, account); err != nil {
		return err
	}
	if id != "" && !x.has(objects, account, id) {
		return x.noObject(account, id)
	}
	levels := mostLevels
	if a.Has("levels") {
		levels = a.Int("levels")
	}
	add, reached := x.page.Lister(x.list("objectList"), after), after == ""
	x.descend(account, id, levels, func(o object, _ int) bool {
		if !reached {
			reached = o.id == after
			return true
		}
		return add(o.id, element("object", o.record()))
	})
	if !reached {
		return core.Errorf(core.CodeNotFound, "the object %s is no longer in this list: begin it again", core.Quote(after))
	}
	return nil
}
