package httpapi

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/budget"
	"github.com/espalier-pubsub/espalier/services/web"
)

// isUpload leaves to a codec the form that it claims, such as one that is the data of a CloudEvent.
func isUpload(in core.Input, formats []core.Format) bool {
	const formData = "multipart/form-data"
	return len(in.ContentType) >= len(formData) && strings.EqualFold(in.ContentType[:len(formData)], formData) &&
		!slices.ContainsFunc(formats, func(f core.Format) bool { return f.Claims != nil && f.Claims(in, nil) })
}

// readUpload reads each file of a form by its own name and type.
func (p *posting) readUpload(body io.Reader, contentType string, formats []core.Format) error {
	_, parameters, err := mime.ParseMediaType(contentType)
	if err != nil || parameters["boundary"] == "" {
		return core.Errorf(core.CodeSyntax, "the Content-Type of the form has no boundary; leave that header to the program that makes the form")
	}
	// Package multipart takes an end among a part's headers for that of the form, so it is never shown one.
	body = io.MultiReader(body, strings.NewReader("\r\n"), cutShort{})
	parts, files := multipart.NewReader(body, parameters["boundary"]), 0
	for {
		part, err := parts.NextPart()
		switch {
		case err == io.EOF && files == 0: //nolint:errorlint // a wrapped one is a form that was cut short
			return core.Errorf(core.CodeBadStructure, "the form has no file; attach one, as curl -F file=@events.csv does")
		case err == io.EOF: //nolint:errorlint // as above
			return nil
		case err != nil:
			return unreadableForm(err)
		case part.FileName() == "":
			err = refuseField(part)
		default:
			files++
			err = p.readFile(part, formats)
		}
		if err != nil {
			return err
		}
	}
}

type cutShort struct{}

func (cutShort) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

func (p *posting) readFile(part *multipart.Part, formats []core.Format) error {
	const longestName = 1 << 10 // since each warning repeats it
	in := core.Input{Name: part.FileName(), ContentType: part.Header.Get("Content-Type"), Limits: p.limits, Warn: p.onGuess}
	if len(in.Name) > longestName {
		return core.Errorf(core.CodeTooLarge, "the file name %s is over %s", core.Quote(in.Name), core.FormatSize(longestName))
	}
	// Browsers and curl guess the type from the name, and a codec would take their guess for a choice.
	if in.ContentType == "application/octet-stream" || in.ContentType == "text/plain" {
		in.ContentType = ""
	}
	return p.AddAll(parser.Events(fileOfForm{part}, in, formats...), &p.limits)
}

// fileOfForm gives the failures of its part their code.
type fileOfForm struct{ part *multipart.Part }

func (f fileOfForm) Read(buf []byte) (int, error) {
	n, err := f.part.Read(buf)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped one is a failure
		err = unreadableForm(err)
	}
	return n, err
}

// refuseField lets an empty field pass, which is what a browser sends for a file that was not chosen.
func refuseField(part *multipart.Part) error {
	switch _, err := io.ReadFull(fileOfForm{part}, make([]byte, 1)); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	}
	return core.Errorf(core.CodeBadStructure, "the form's field %s is no file; send only files, as curl -F file=@events.csv does, and give a topic in the events",
		core.Quote(part.FormName()))
}

// unreadableForm does not blame the form for the listener's own refusals, after which the client may try again.
func unreadableForm(err error) error {
	if core.CodeOf(err) == web.CodeTimeout || budget.IsRefusal(err) {
		return err
	}
	return core.Errorf(core.CodeSyntax, "the form is malformed or cut short: %s", core.Quote(err.Error()))
}
