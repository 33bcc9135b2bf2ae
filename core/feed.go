package core

// Offer gives an event to this subscription alone, as a step of its own: one from the past, or one that was
// never published. The authorizer and the output filters see it as they do any other. Like [Tx.Step], it is
// only for a function given to [Broker.Update] or [Tx.Then].
func (s *Subscription) Offer(tx *Tx, e *Event) {
	en := tx.engine
	tx.Step(func() {
		offered := e.Derive()
		offered.at, offered.size, offered.self[0] = en.now, e.size, offered
		for i, leaf := range s.leaves {
			en.offer(leaf, offered, s.leaves[i+1:])
		}
	})
}

// Publish is [Session.Publish] for one event inside a function given to [Broker.Update] or [Tx.Then], so that
// the event can depend on what that has read. Unlike [Tx.Inject], it reports a refusal. It passes no [Gate].
func (tx *Tx) Publish(who Principal, e *Event) error {
	en := tx.engine
	e, err := claim(e, &Origin{Principal: who, Node: en.node}, &en.gen.limits)
	if err != nil {
		return err
	}
	en.batch, en.batchLeft = en.batch+1, 1
	e, admission, err := en.admit(e)
	if e != nil {
		en.order(e, admission, false)
	} else if admission != nil {
		en.tx.absorb(admission)
	}
	if err == nil || err == ErrDuplicate { //nolint:errorlint // admit returns it bare
		return nil
	}
	en.counts.refused++
	return err
}
