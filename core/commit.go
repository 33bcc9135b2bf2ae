package core

import (
	"context"
	"slices"
)

// commit is a group of transactions that share one write to the ledger. Groups come from backlog alone:
// whatever is sealed while one is being written forms the next.
type commit struct {
	txs    []*Tx
	ledger Ledger
	bytes  int
	done   chan struct{}
	err    error
}

type commitQueue struct {
	gathering *commit
	writing   bool
}

// mostGathered is how many bytes may wait for the ledger before those who add to them wait too.
const mostGathered = 16 << 20

func (c *commit) wait(ctx context.Context) error {
	if c == nil {
		return nil
	}
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return Errorf(CodeUnavailable, "gave up waiting for the commit, which may yet succeed: %w", context.Cause(ctx))
	}
}

// seal closes the batch's transaction. It returns nil if there is nothing to wait for.
func (en *engine) seal() *commit {
	tx, q := en.tx, &en.commits
	if tx.empty() {
		return nil
	}
	tx.callLate(&tx.onSeal)
	en.tx = &Tx{engine: en}
	if durable := len(tx.writes)+len(tx.prepares)+len(tx.onWrite) > 0 || tx.barrier && q.writing; !durable || en.replaying {
		tx.callLate(&tx.onWrite)
		tx.committed()
		return nil
	}
	if q.gathering == nil {
		q.gathering = &commit{done: make(chan struct{})}
	}
	c := q.gathering
	c.txs, c.ledger = append(c.txs, tx), en.gen.ledger
	for _, w := range tx.writes {
		c.bytes += len(w.Key) + len(w.Value)
	}
	if !q.writing {
		q.writing = true
		en.committing.Go(en.writeCommits)
	}
	return c
}

func (en *engine) writeCommits() {
	q := &en.commits
	en.mu.Lock()
	defer en.mu.Unlock()
	for q.gathering != nil {
		c := q.gathering
		q.gathering = nil
		for _, tx := range c.txs {
			tx.callLate(&tx.onWrite)
		}
		en.mu.Unlock()
		err := guard("a commit participant", c.write)
		en.mu.Lock()
		if err != nil {
			en.abandon(c, err)
		} else {
			for _, tx := range c.txs {
				tx.committed()
			}
			en.counts.commits++
			close(c.done)
		}
		en.arm()
		en.wakeReaders()
	}
	q.writing = false
}

func (c *commit) write() error {
	var writes []Write
	for _, tx := range c.txs {
		for _, vote := range tx.prepares {
			if err := vote(); err != nil {
				return err
			}
		}
		writes = append(writes, tx.writes...)
	}
	if len(writes) == 0 {
		return nil
	}
	if c.ledger == nil {
		return Errorf(CodeMissingNeed, "a component wrote to the ledger, and no service that provides one is selected")
	}
	return c.ledger.Commit(writes)
}

// abandon fails a commit and the one gathered behind it, which was built on its changes.
func (en *engine) abandon(failed *commit, cause error) {
	commits := []*commit{failed}
	if en.commits.gathering != nil {
		commits, en.commits.gathering = append(commits, en.commits.gathering), nil
	}
	en.counts.failedCommits++
	en.log.Error("a commit failed", "error", cause)
	changed := map[*Subscription]bool{}
	for _, c := range slices.Backward(commits) {
		for _, tx := range slices.Backward(c.txs) {
			tx.rollBack()
			for _, s := range tx.states {
				changed[s] = true
			}
		}
	}
	for s := range changed {
		en.revert(s)
	}
	for _, c := range commits {
		c.err = Errorf(CodeCommitFailed, "nothing was stored, though live subscribers may have seen the events: %w", cause)
		close(c.done)
	}
}
