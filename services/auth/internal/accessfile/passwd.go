package accessfile

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"strings"

	descrypt "gitlab.com/nyarla/go-crypt"
	"golang.org/x/crypto/bcrypt"

	"github.com/espalier-pubsub/espalier/core"
)

// Hash is the second field of a passwd entry: a bcrypt hash, a DES hash as crypt(3) made them, nothing for a
// user who needs no password, or [Locked].
type Hash string

// Locked matches no password. It is for a user who has only tokens or a certificate.
const Locked Hash = "*"

var (
	desForm    = regexp.MustCompile(`^[./0-9A-Za-z]{13}$`)
	bcryptForm = regexp.MustCompile(`^\$2[aby]\$\d\d\$[./0-9A-Za-z]{53}$`)
)

// highestCost keeps one check, which cannot be interrupted, to a few seconds.
const highestCost = 15

// ReadPasswd reads lines of user:hash, and ignores any further fields.
func ReadPasswd(path string, content []byte) (map[string]Hash, error) {
	users := map[string]Hash{}
	err := eachEntry(path, content, func(entry string, _ core.Position) error {
		fields := splitTrimmed(entry, ":", 3)
		if len(fields) < 2 {
			return errors.New("an entry of passwd is a user, a colon and a hash")
		}
		if err := CheckName(fields[0]); err != nil {
			return err
		}
		if _, twice := users[fields[0]]; twice {
			return fmt.Errorf("the user %s has an entry already", core.Quote(fields[0]))
		}
		hash, err := readHash(fields[1])
		users[fields[0]] = hash
		return err
	})
	return users, err
}

func readHash(text string) (Hash, error) {
	switch {
	case text == "" || desForm.MatchString(text):
	case text == "x" || text[0] == '*' || text[0] == '!': // as UNIX tools lock an account
		return Locked, nil
	case !bcryptForm.MatchString(text):
		return Locked, errors.New("the hash is neither bcrypt nor DES crypt; 'espalier passwd' makes one")
	default:
		if cost, err := bcrypt.Cost([]byte(text)); err != nil || cost > highestCost {
			return Locked, fmt.Errorf("the cost of a bcrypt hash must be from %d to %d", bcrypt.MinCost, highestCost)
		}
	}
	return Hash(text), nil
}

// HashPassword returns a bcrypt hash.
func HashPassword(password string) (Hash, error) {
	const longest = 72 // bcrypt would ignore the rest
	if password == "" || len(password) > longest {
		return Locked, core.Errorf(core.CodeBadValue, "a password must have from 1 to %d bytes", longest)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return Hash(hash), err
}

// decoy is well formed, so that refusing a locked or unknown user takes as long as refusing a wrong password.
var decoy = fmt.Appendf(nil, "$2a$%02d$%s", bcrypt.DefaultCost, strings.Repeat(".", 53))

// Matches reports whether the password is the right one. It is slow by design.
func (h Hash) Matches(password string) bool {
	switch {
	case h == "":
		return true
	case h.IsDES():
		return subtle.ConstantTimeCompare([]byte(descrypt.Crypt(password, string(h[:2]))), []byte(h)) == 1
	case h == Locked:
		_ = bcrypt.CompareHashAndPassword(decoy, []byte(password))
		return false
	}
	return bcrypt.CompareHashAndPassword([]byte(h), []byte(password)) == nil
}

// IsDES reports whether the hash is of the old kind, which takes only eight characters and is quick to crack.
func (h Hash) IsDES() bool { return desForm.MatchString(string(h)) }
