package accessfile

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Digest is the SHA-256 of a bearer token, which is all that the file keeps of it. Tokens are random and long,
// so a quick hash is enough.
type Digest [sha256.Size]byte

// DigestOf returns the digest of a token.
func DigestOf(token string) Digest { return sha256.Sum256([]byte(token)) }

// Token says whose a bearer token is.
type Token struct {
	User    string
	Expires time.Time // zero for never
	At      core.Position
}

// ReadTokens reads lines of user:digest or user:digest:expiry, the digest in hexadecimal and the expiry as in
// RFC 3339.
func ReadTokens(path string, content []byte) (map[Digest]Token, error) {
	tokens := map[Digest]Token{}
	err := eachEntry(path, content, func(entry string, at core.Position) error {
		fields := append(splitTrimmed(entry, ":", 3), "", "")
		digest, err := hex.DecodeString(fields[1])
		if err != nil || len(digest) != sha256.Size {
			return errors.New("an entry of tokens is a user, a colon and a token's SHA-256 in hexadecimal; 'espalier passwd --token' makes one")
		}
		token := Token{User: fields[0], At: at}
		if fields[2] != "" {
			if token.Expires, err = time.Parse(time.RFC3339, fields[2]); err != nil {
				return errors.New("the expiry is not a time such as 2030-01-31T12:00:00Z")
			}
		}
		if _, twice := tokens[Digest(digest)]; twice {
			return errors.New("the token has an entry already")
		}
		tokens[Digest(digest)] = token
		return CheckName(token.User)
	})
	return tokens, err
}

// NewToken returns a new token, and its entry for the tokens file.
func NewToken(user string, expires time.Time) (token, entry string) {
	token = "esp_" + rand.Text()
	digest := DigestOf(token)
	entry = user + ":" + hex.EncodeToString(digest[:])
	if !expires.IsZero() {
		entry += ":" + expires.UTC().Format(time.RFC3339)
	}
	return token, entry
}
