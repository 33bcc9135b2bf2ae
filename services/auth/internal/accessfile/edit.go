package accessfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// SetPassword gives a user of a passwd file a hash, and adds the user or makes the file if need be.
func SetPassword(path, user string, hash Hash) error {
	return edit(path, ReadPasswd, func(lines []string) ([]string, error) {
		i := slices.IndexFunc(lines, isEntryOf(user))
		if i < 0 {
			return append(lines, user+":"+string(hash)), CheckName(user)
		}
		entry := entryOf(lines[i])
		fields := strings.SplitN(entry, ":", 3)
		fields[1] = string(hash)
		lines[i] = strings.Replace(lines[i], entry, strings.Join(fields, ":"), 1)
		return lines, nil
	})
}

// AddToken adds an entry from [NewToken] to a tokens file, and makes the file if need be.
func AddToken(path, entry string) error {
	return edit(path, ReadTokens, func(lines []string) ([]string, error) { return append(lines, entry), nil })
}

// RemoveUser takes a user out of a passwd file.
func RemoveUser(path, user string) error { return edit(path, ReadPasswd, without(path, user)) }

// RemoveTokens takes all of a user's tokens out of a tokens file.
func RemoveTokens(path, user string) error { return edit(path, ReadTokens, without(path, user)) }

func without(path, user string) func([]string) ([]string, error) {
	return func(lines []string) ([]string, error) {
		if !slices.ContainsFunc(lines, isEntryOf(user)) {
			return nil, core.Position{File: path}.Errorf(core.CodeNotFound, "there is no entry for %s", core.Quote(user))
		}
		return slices.DeleteFunc(lines, isEntryOf(user)), nil
	}
}

func isEntryOf(user string) func(line string) bool {
	return func(line string) bool {
		name, _, ok := strings.Cut(entryOf(line), ":")
		return ok && strings.TrimSpace(name) == user
	}
}

// edit replaces a file in one step, and only with one that read accepts. The new file is also the lock that
// keeps two editors from losing each other's changes.
func edit[T any](path string, read func(string, []byte) (T, error), change func(lines []string) ([]string, error)) (err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	next, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return core.Errorf(core.CodeConflict, "another program is changing %s; if none is, remove %s.new", path, path)
	} else if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_, _ = next.Close(), os.Remove(next.Name())
		}
	}()
	lines, err := existingLines(path, next)
	if err == nil {
		lines, err = change(lines)
	}
	if err != nil {
		return err
	}
	content := []byte(strings.Join(append(lines, ""), "\n"))
	if _, err := read(path, content); err != nil {
		return err
	}
	_, err = next.Write(content)
	if err = errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}

// existingLines also gives the next file the owner and mode of this one, so that the service can still read it.
func existingLines(path string, next *os.File) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, core.Errorf(core.CodeBadValue, "%s is not a regular file", core.Quote(path))
	}
	content, err := os.ReadFile(path)
	if err = errors.Join(err, copyOwner(next, info), next.Chmod(info.Mode().Perm())); err != nil {
		return nil, err
	}
	lines, err := splitLines(path, content)
	if err == nil && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	return lines, err
}
