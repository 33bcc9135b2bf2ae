package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/auth/internal/accessfile"
)

// passwords checks passwords against slow hashes. It remembers its answers, shares one check among those who
// ask the same at once, uses a quarter of the cores at most, and turns away whoever is often wrong.
type passwords struct {
	clock core.Clock
	salt  string        // so that what is remembered is of no use outside this process
	cores chan struct{} // holds one for each check that is running

	mu       sync.Mutex
	right    map[string]attempt // by user
	wrong    map[attempt]bool
	underWay map[attempt]*check
	// A remembered password costs no CPU, so it must not wait for its address; nor may it be guessed at any speed.
	byAddress, byUser *allowance
}

// attempt is a digest of a user, a hash and a password.
type attempt [sha256.Size]byte

type check struct {
	done chan struct{}
	err  error
}

const (
	mostUnderWay   = 256
	mostRemembered = 1 << 16 // of each kind; forgetting only costs another check
)

var errBusy = core.Errorf(core.CodeUnavailable, "%d passwords are waiting to be checked, which is the limit; try again, or use a token", mostUnderWay)

func newPasswords(clock core.Clock) *passwords {
	return &passwords{
		clock: clock, salt: rand.Text(), cores: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/4)),
		right: map[string]attempt{}, wrong: map[attempt]bool{}, underWay: map[attempt]*check{},
		byAddress: newAllowance(20, 3*time.Second), byUser: newAllowance(10, 6*time.Second),
	}
}

func (ps *passwords) check(ctx context.Context, c Credentials, hash accessfile.Hash) error {
	asked := attempt(sha256.Sum256([]byte(ps.salt + strconv.Itoa(len(c.User)) + ":" + c.User + string(hash) + ":" + c.Password)))
	pending, err := ps.begin(asked, c, hash)
	if pending == nil {
		return err
	}
	select {
	case <-pending.done:
		return pending.err
	case <-ctx.Done():
		return core.Errorf(core.CodeUnavailable, "the password was not checked: %w", context.Cause(ctx))
	}
}

// begin returns the answer, or the check to wait for.
func (ps *passwords) begin(asked attempt, c Credentials, hash accessfile.Hash) (*check, error) {
	address, now := networkOf(c.Address), ps.clock.Now()
	guesser := address + " " + c.User
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if pending := ps.underWay[asked]; pending != nil {
		return pending, nil
	}
	if err := ps.byUser.refusal(guesser, now); err != nil {
		return nil, err
	}
	right, remembered := ps.right[c.User]
	if remembered && right == asked {
		return nil, nil
	} else if ps.wrong[asked] { // a program with an old password guesses nothing, and locks nobody out
		return nil, errWrongPassword
	}
	err := ps.byAddress.refusal(address, now)
	if err == nil && len(ps.underWay) >= mostUnderWay {
		err = errBusy
	}
	if err == nil || remembered { // then even a refusal tells that the guess was wrong
		ps.byUser.spend(guesser, now)
	}
	if err != nil {
		return nil, err
	}
	pending := &check{done: make(chan struct{})}
	ps.underWay[asked] = pending
	go func() { // for all who wait, so it goes on if the first hangs up
		defer close(pending.done)
		ps.cores <- struct{}{}
		defer func() { <-ps.cores }()
		pending.err = ps.verify(address, hash, c.Password)
		ps.remember(asked, c.User, address, guesser, pending.err)
	}()
	return pending, nil
}

// verify looks at the address again, because all of a burst was let in before any of it had failed.
func (ps *passwords) verify(address string, hash accessfile.Hash, password string) error {
	ps.mu.Lock()
	err := ps.byAddress.refusal(address, ps.clock.Now())
	ps.mu.Unlock()
	if err == nil && !hash.Matches(password) {
		return errWrongPassword
	}
	return err
}

func (ps *passwords) remember(asked attempt, user, address, guesser string, outcome error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.underWay, asked)
	switch core.CodeOf(outcome) {
	case "":
		ps.byUser.refund(guesser)
		put(ps.right, user, asked)
	case core.CodeUnauthenticated:
		ps.byAddress.spend(address, ps.clock.Now())
		put(ps.wrong, asked, true)
	}
}

func put[K comparable, V any](memory map[K]V, key K, value V) {
	for other := range memory {
		if len(memory) < mostRemembered {
			break
		}
		delete(memory, other)
	}
	memory[key] = value
}
