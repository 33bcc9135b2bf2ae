package config

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// Reconfigure runs a document that came from a client, or changes nothing and says why. Components find
// their files beside the configuration file, and problems have a line and a column but no file.
func (r *Running) Reconfigure(ctx context.Context, text []byte) error {
	architecture, err := document("", text)
	if err != nil {
		return err
	}
	return r.Replace(ctx, architecture)
}

// Check reports what [Parse] would of a document that came from a client, whose masks it knows. Reconfigure
// may yet refuse it, for a component that is in use, is fixed or does not start.
func (r *Running) Check(text []byte) error {
	current := r.current.Load()
	name := current.base.beside("(upload)")
	architecture, err := document(name, text)
	if err == nil {
		err = read(architecture, r.known, current.secrets, r.override).run(core.Plan.Check)
	}
	return withoutFile(err, name)
}

// beside returns a name in the document's folder, from which components find their files.
func (s source) beside(name string) string { return filepath.Join(filepath.Dir(s.name), name) }

// Replace is Reconfigure for an <architecture> that has been read already, as part of a message.
func (r *Running) Replace(ctx context.Context, architecture *core.Element) error {
	if err := checkRoot(architecture); err != nil {
		return err
	}
	return r.upload(ctx, func(_ *version, adopt adopter) (*core.Element, error) { return adopt(architecture), nil })
}

// adopter copies a tag that a client sent into the configuration's folder.
type adopter func(*core.Element) *core.Element

// upload gives what the client sent the name of a file that does not exist, beside the configuration file.
// Components then resolve paths as they do for the file, and later messages do not blame the file's lines.
func (r *Running) upload(ctx context.Context, edit func(*version, adopter) (*core.Element, error)) error {
	name := r.current.Load().base.beside(fmt.Sprintf("(upload %d)", r.uploads.Add(1)))
	adopt := func(e *core.Element) *core.Element {
		e = clone(e)
		walkPositions(e, func(p *core.Position) { p.File = name })
		return e
	}
	err := r.change(ctx, func(old *version) (source, *core.Element, error) {
		architecture, err := edit(old, adopt)
		return old.base, architecture, err
	})
	if err == nil {
		r.broker.Logger().Info("a client changed the configuration", "document", filepath.Base(name))
	}
	return withoutFile(err, name)
}

func withoutFile(err error, file string) error {
	var problems []error
	for _, p := range core.Problems(err) {
		renamed := *p
		if renamed.File == file {
			renamed.File = ""
		}
		renamed.Message = strings.ReplaceAll(p.Message, file+":", "")
		problems = append(problems, &renamed)
	}
	return errors.Join(problems...)
}
