package records

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// Edit is a set of changes that stand or fall together. The table shows each at once, and the edit must be
// committed or discarded before any other component runs.
type Edit struct {
	table      *Table
	sizeBefore int
	changes    []change
}

type change struct {
	key      string
	old, new core.Value
}

// Edit begins an edit.
func (t *Table) Edit() *Edit { return &Edit{table: t, sizeBefore: t.size} }

// Put sets the value under a key.
func (e *Edit) Put(key string, v core.Value) {
	if !v.Identical(e.table.Get(key)) {
		key, v = strings.Clone(key), v.Clone()
		e.changes = append(e.changes, change{key, e.table.set(key, v), v})
	}
}

// Delete removes a key.
func (e *Edit) Delete(key string) { e.Put(key, core.Value{}) }

// Overflow returns an error if the edit has grown the table past its limit. A table whose limit was lowered
// can still shrink.
func (e *Edit) Overflow() error {
	if t := e.table; t.size > t.limit && t.size > e.sizeBefore {
		return core.Errorf(core.CodeOverflow, `there is no room for this within the limit of %s (<service use="%s" memory>)`,
			core.FormatSize(t.limit), t.name)
	}
	return nil
}

// Commit makes the edit part of a transaction, and undoes it if that fails. The transaction also waits for
// earlier ones, so that nothing read during the edit is reported before it is safe.
func (e *Edit) Commit(tx *core.Tx) {
	committed := *e
	e.changes = nil
	tx.Barrier()
	tx.OnRollback(committed.Discard)
	for _, c := range committed.changes {
		e.table.store(tx, c.key, c.new)
	}
}

// Discard undoes the edit, unless it has been committed.
func (e *Edit) Discard() {
	for _, c := range slices.Backward(e.changes) {
		e.table.set(c.key, c.old)
	}
	e.changes = nil
}
