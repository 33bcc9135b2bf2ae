package auth

import (
	"hash/maphash"
	"net/netip"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// allowance lets each key fail so many times in a burst, and then once in a period. Its size is fixed, so that
// strangers cannot fill it: keys that fall together by chance share their allowance.
type allowance struct {
	seed          maphash.Seed
	period, slack int64
	clearAt       [1 << 15]int64 // when all the failures of a key will be forgotten, in Unix nanoseconds
}

func newAllowance(burst int64, period time.Duration) *allowance {
	return &allowance{seed: maphash.MakeSeed(), period: int64(period), slack: (burst - 1) * int64(period)}
}

func (a *allowance) of(key string) *int64 {
	return &a.clearAt[maphash.String(a.seed, key)%uint64(len(a.clearAt))]
}

// refusal returns nil if the key may try now.
func (a *allowance) refusal(key string, now time.Time) error {
	if wait := *a.of(key) - now.UnixNano() - a.slack; wait > 0 {
		return core.Errorf(core.CodeRateLimited, "%w", tooManyFailures(wait))
	}
	return nil
}

func (a *allowance) spend(key string, now time.Time) {
	clearAt := a.of(key)
	*clearAt = max(*clearAt, now.UnixNano()) + a.period
}

func (a *allowance) refund(key string) { *a.of(key) -= a.period }

type tooManyFailures time.Duration

func (tooManyFailures) Error() string {
	return "too many wrong passwords have come from this address; try again in a few seconds"
}

// RetryAfter becomes the header of that name.
func (e tooManyFailures) RetryAfter() time.Duration { return time.Duration(e) }

// networkOf leaves out the port and, since one machine has them all, the last 64 bits of an IPv6 address.
func networkOf(address string) string {
	remote, err := netip.ParseAddrPort(address)
	if err != nil {
		return address
	}
	host := remote.Addr().Unmap()
	if host.Is6() {
		host = netip.PrefixFrom(host.WithZone(""), 64).Masked().Addr()
	}
	return host.String()
}
