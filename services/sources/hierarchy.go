package sources

import "github.com/espalier-pubsub/espalier/core"

// mostLevels bounds the walk from an event's object up to the one that a subscriber asked for.
const mostLevels = 64

type object struct{ name, id, account, typeName, parent, description string }

func (o object) record() core.Value {
	return record("objectName", o.name, "objectId", o.id, "accountName", o.account,
		"objectType", o.typeName, "parentId", o.parent, "description", o.description)
}

func (d directory) object(account, id string) (o object, found bool) {
	r := d.table.Get(key(objects, account, id))
	o = object{field(r, "objectName"), id, account, field(r, "objectType"), field(r, "parentId"), field(r, "description")}
	return o, o.name != ""
}

// climb calls test on an object's id and then on those of its ancestors, until it holds.
func (d directory) climb(account, id string, test func(id string) bool) bool {
	for ; id != ""; id = field(d.table.Get(key(objects, account, id)), "parentId") {
		if test(id) {
			return true
		}
	}
	return false
}

// level is 1 for an object with no parent, and 0 for the empty id.
func (d directory) level(account, id string) (level int) {
	d.climb(account, id, func(string) bool { level++; return false })
	return level
}

// descend visits an object and then each of its children's subtrees, to so many levels below it, until visit
// returns false. The empty id stands for the account, which is not visited.
func (d directory) descend(account, id string, levels int, visit func(o object, levelsLeft int) bool) bool {
	if o, found := d.object(account, id); found && !visit(o, levels) {
		return false
	}
	for child := range d.names(children, account, id) {
		if levels == 0 {
			break
		}
		if !d.descend(account, child, levels-1, visit) {
			return false
		}
	}
	return true
}

// subtree returns what descend visits, and how many levels that reaches below the object.
func (d directory) subtree(account, id string) (all []object, height int) {
	d.descend(account, id, mostLevels, func(o object, levelsLeft int) bool {
		all, height = append(all, o), max(height, mostLevels-levelsLeft)
		return true
	})
	return all, height
}

// write stores an object with its entries in the indexes.
func (x *exchange) write(o object) {
	x.edit.Put(key(objects, o.account, o.id), o.record())
	x.edit.Put(key(children, o.account, o.parent, o.id), core.NullValue())
	if o.typeName != "" {
		x.edit.Put(key(instances, o.typeName, o.account, o.id), core.NullValue())
	}
}

func (x *exchange) erase(o object) {
	x.edit.Delete(key(objects, o.account, o.id))
	x.edit.Delete(key(children, o.account, o.parent, o.id))
	x.edit.Delete(key(instances, o.typeName, o.account, o.id))
}
