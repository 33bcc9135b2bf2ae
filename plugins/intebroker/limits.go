package intebroker

import (
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/named"
)

// A queue has the limits of any subscription's mailbox. An auditor's has no dead letters.
var (
	limitParams     = named.MailboxParams()
	retentionParams = slices.DeleteFunc(slices.Clone(limitParams), func(p core.Param) bool { return hasParam(named.DeadLetterParams(), p.Spec().Name) })
)

func hasParam(params core.Params, name string) bool {
	return slices.ContainsFunc(params, func(p core.Param) bool { return p.Spec().Name == name })
}

// retentionOf reads [retentionParams]. It returns nil if none is given, which leaves a queue's limits as they are.
func retentionOf(a *core.Args) *mailbox.Options {
	limits := mailbox.Options{MaxCount: int64(a.Int("maxCount")), MaxBytes: int64(a.Int("maxBytes")), MaxAge: a.Duration("maxAge")}
	if limits == (mailbox.Options{}) {
		return nil
	}
	return &limits
}

// limitsOf is [retentionOf] for [limitParams].
func limitsOf(a *core.Args, queue string, authorize func(core.Access) error) (*mailbox.Options, error) {
	limits, deadLetter := retentionOf(a), a.String("deadLetter")
	switch {
	case !a.Has("maxDeliveries") && !a.Has("deadLetter"):
		return limits, nil
	case !a.Has("maxDeliveries") || !a.Has("deadLetter"):
		return nil, a.Errorf("", "maxDeliveries and deadLetter must be given together")
	case deadLetter == queue:
		return nil, a.Errorf("deadLetter", "a queue cannot take its own dead letters")
	case limits == nil:
		limits = new(mailbox.Options)
	}
	if err := checkName("queue", deadLetter); err != nil {
		return nil, a.Errorf("deadLetter", "%w", err)
	}
	limits.MaxDeliveries, limits.DeadLetter = a.Int("maxDeliveries"), queuePrefix+deadLetter
	return limits, authorize(useOf(deadLetter))
}
