package core

import (
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"regexp"
)

// ReadFile reads the file that a string parameter names, relative to the document that the tag stands in.
// A file of more than limit bytes is refused.
func (a *Args) ReadFile(name string, limit int) (path string, content []byte, err error) {
	return a.readFile(a.String(name), a.first(a.declared(name, false)).position, limit)
}

// Path returns the path that a string parameter names, relative to the document that the tag stands in, or ""
// if it names none. A path that only Windows could follow is refused elsewhere.
func (a *Args) Path(name string) (string, error) {
	if a.String(name) == "" {
		return "", nil
	}
	return a.resolve(a.String(name), a.first(a.declared(name, false)).position)
}

var windowsPath = regexp.MustCompile(`\\|^[A-Za-z]:/`)

func (a *Args) resolve(named string, at Position) (string, error) {
	path := named
	if !filepath.IsAbs(named) {
		path = filepath.Join(filepath.Dir(a.element.Position.File), named)
	}
	if filepath.Separator == '/' && windowsPath.MatchString(named) {
		if _, err := os.Lstat(path); err != nil { // such a name is odd here, but allowed
			return "", at.Errorf(CodeBadValue, "%s is a Windows path; write it with / and no drive letter, which works on every system", Quote(named))
		}
	}
	return path, nil
}

func (a *Args) readFile(named string, at Position, limit int) (path string, content []byte, err error) {
	if path, err = a.resolve(named, at); err != nil {
		return "", nil, err
	}
	// A pipe or a device could keep the reader waiting for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return path, nil, at.Errorf(CodeBadValue, "%s is not a regular file", Quote(path))
	}
	file, err := os.Open(path)
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(file, int64(limit)+1))
		_ = file.Close()
	}
	switch {
	case err != nil:
		return path, nil, at.Errorf(CodeNotFound, "cannot read the file: %w", err)
	case len(content) > limit:
		return path, nil, at.Errorf(CodeTooLarge, "the file %s is over the limit of %s", Quote(path), FormatSize(limit))
	}
	return path, content, nil
}

// ReadFile is [Args.ReadFile] within the limit of a request. A new plan sets the component up again if the
// file has changed.
func (s *Setup) ReadFile(name string) (path string, content []byte, err error) {
	return s.watchFile(s.String(name), s.first(s.declared(name, false)).position, s.gen.limits.Request)
}

// ReadFiles is [Setup.ReadFile] for every value of a repeated parameter. The limit is on their sum.
func (s *Setup) ReadFiles(name string) (paths []string, contents [][]byte, err error) {
	left, at := s.gen.limits.Request, s.first(s.declared(name, false)).position
	for _, named := range s.Strings(name) {
		path, content, err := s.watchFile(named, at, left)
		if err != nil {
			return nil, nil, err
		}
		paths, contents, left = append(paths, path), append(contents, content), left-len(content)
	}
	return paths, contents, nil
}

func (s *Setup) watchFile(named string, at Position, limit int) (path string, content []byte, err error) {
	if named, err = s.gen.confine(named, at); err != nil {
		return "", nil, err
	}
	path, content, err = s.readFile(named, at, limit)
	s.instance.files = append(s.instance.files, fileRead{named, sha256.Sum256(content)})
	return path, content, err
}

type fileRead struct {
	named  string
	digest [sha256.Size]byte
}

func (f fileRead) changed(args *Args, limits Limits) bool {
	_, content, err := args.readFile(f.named, Position{}, limits.Request)
	return err != nil || sha256.Sum256(content) != f.digest
}
