package config

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/files"
)

// A saved configuration is a file of its own, so that the one that people write keeps its comments and is
// there to go back to. It notes the checksum of that one, so that it never hides a later edit.
const savedHeading = `<!-- Saved from a running service. It runs at start-up in place of the configuration with this checksum:
     sha256:%s -->
`

var savedChecksum = regexp.MustCompile(`sha256:([0-9a-f]{64})\s*-->`)

func (s source) checksum() string { return fmt.Sprintf("%x", sha256.Sum256(s.text)) }

func (v *version) savedForm() []byte {
	return append(parser.AppendIndented(fmt.Appendf(nil, savedHeading, v.base.checksum()), v.architecture), '\n')
}

// Save writes the configuration in force, with its overrides and its secrets, to the file of [Options.Saved],
// which only its owner may read.
func (r *Running) Save(ctx context.Context) error {
	if r.saved == "" {
		return core.Errorf(core.CodeUnavailable, "this service has no file to save its configuration in")
	}
	return r.inTurn(ctx, func(context.Context) error {
		if err := writeSaved(r.saved, r.current.Load().savedForm()); err != nil {
			return core.Errorf(core.CodeUnavailable, "cannot save the configuration in %s: %w", r.saved, err)
		}
		r.log.Info("the configuration was saved for start-up", "file", r.saved)
		return nil
	})
}

// Reset runs the document that was last given to [Start] or [Running.Reload], and deletes the saved one.
// If that document cannot run now, nothing changes.
func (r *Running) Reset(ctx context.Context) error {
	return r.inTurn(ctx, func(ctx context.Context) error {
		if err := r.apply(ctx, func(old *version) (source, *core.Element, error) {
			architecture, err := document(old.base.name, old.base.text)
			return old.base, architecture, err
		}); err != nil {
			return err
		}
		r.log.Info("the configuration was reset")
		if err := os.Remove(r.saved); r.saved != "" && err != nil && !errors.Is(err, fs.ErrNotExist) {
			return core.Errorf(core.CodeUnavailable, "the configuration is reset, but the saved one will be back at start-up: %w", err)
		}
		return nil
	})
}

// Saved returns the file of [Options.Saved], whether the next start would run it, and whether it is the
// configuration in force.
func (r *Running) Saved() (file string, applies, inForce bool) {
	current := r.current.Load()
	text, applies, _ := r.readSaved(current.base)
	return r.saved, applies, bytes.Equal(text, current.savedForm())
}

// readSaved returns nil if there is no such file.
func (r *Running) readSaved(base source) (text []byte, applies bool, err error) {
	if r.saved == "" {
		return nil, false, nil
	}
	if text, err = os.ReadFile(r.saved); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, core.Errorf(core.CodeUnavailable, "cannot read the saved configuration: %w", err)
	}
	readable, _ := parser.UTF8(r.saved, text) // an editor may have changed the encoding; reading the document reports a bad one
	noted := savedChecksum.FindSubmatch(readable)
	return text, noted == nil || string(noted[1]) == base.checksum(), nil
}

// startup returns the document to run when base is given.
func (r *Running) startup(base source) (*core.Element, error) {
	text, applies, err := r.readSaved(base)
	switch {
	case err != nil:
		return nil, err
	case applies:
		r.log.Info("reading the saved configuration; delete the file to go without it", "file", r.saved)
		return document(base.beside(filepath.Base(r.saved)), text)
	case text != nil:
		r.log.Warn("the saved configuration is ignored, because the one that it replaced has changed", "file", r.saved)
	}
	return document(base.name, base.text)
}

func writeSaved(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return files.Replace(path, func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	})
}
