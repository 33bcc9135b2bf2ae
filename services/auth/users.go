package auth

import (
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/auth/internal/accessfile"
)

// CodeBadEntry is the code of a faulty line in one of the service's files. Whoever reports it must not show the
// line, which may hold a secret.
const CodeBadEntry = accessfile.CodeBadEntry

// Locked is the hash that matches no password, for a user who has only tokens or a certificate.
const Locked = string(accessfile.Locked)

// CheckName reports why a text cannot be the name of a user or a group, without repeating it.
func CheckName(name string) error { return accessfile.CheckName(name) }

// HashPassword returns the bcrypt hash that stands for a password in a passwd file.
func HashPassword(password string) (string, error) {
	hash, err := accessfile.HashPassword(password)
	return string(hash), err
}

// SetPassword gives a user of a passwd file a hash from [HashPassword], or [Locked]. It adds the user or makes the
// file if need be. Like the other edits, it replaces the file in one step, and only with one that the service accepts.
func SetPassword(path, user, hash string) error {
	// The file reads an empty hash as "needs no password", which a caller's mistake must not bring about.
	if hash == "" || strings.ContainsAny(hash, ": \t\r\n") {
		return core.Errorf(core.CodeBadValue, "what was given for %s is not the hash of a password", core.Quote(user))
	}
	return accessfile.SetPassword(path, user, accessfile.Hash(hash))
}

// RemoveUser takes a user out of a passwd file.
func RemoveUser(path, user string) error { return accessfile.RemoveUser(path, user) }

// IssueToken returns a new bearer token, and adds its digest to a tokens file, which it makes if need be. A token
// with the zero time never expires.
func IssueToken(path, user string, expires time.Time) (string, error) {
	if err := CheckName(user); err != nil {
		return "", err
	}
	token, entry := accessfile.NewToken(user, expires)
	if err := accessfile.AddToken(path, entry); err != nil {
		return "", err
	}
	return token, nil
}

// RemoveTokens takes all of a user's tokens out of a tokens file.
func RemoveTokens(path, user string) error { return accessfile.RemoveTokens(path, user) }
