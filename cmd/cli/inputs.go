package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/espalier-pubsub/espalier/cmd/cli/internal/timeline"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/codec/lines"
)

// stdinName is what messages call the input "-".
const stdinName = "<stdin>"

// input is a file that the command line names.
type input struct {
	timeline.Input
	regular bool // it has a size, and can be read again
	size    int64
}

func (a *app) input(path string) (input, error) {
	if path == "-" {
		return a.standardInput(), nil
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		err = errors.New("it is a folder")
	}
	if err != nil {
		return input{}, unreadable(path, err)
	}
	open := func() (io.ReadCloser, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, unreadable(path, err)
		}
		return file, nil
	}
	return input{timeline.Input{Name: path, Open: open}, info.Mode().IsRegular(), info.Size()}, nil
}

func (a *app) standardInput() input {
	open := func() (io.ReadCloser, error) { return io.NopCloser(a.In), nil }
	in := input{Input: timeline.Input{Name: stdinName, Open: open}}
	file, ok := a.In.(*os.File)
	if !ok {
		return in
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			in.regular, in.size = true, info.Size()-start
			in.Open = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(file, start, in.size)), nil }
		}
	}
	return in
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// inputs finds all the files before any is read.
func (a *app) inputs(paths []string) (inputs []input, err error) {
	for _, path := range paths {
		in, failure := a.input(path)
		inputs, err = append(inputs, in), errors.Join(err, failure)
	}
	return inputs, err
}

func readEvents(ctx context.Context, inputs []input, options timeline.Options) *timeline.Feed {
	var files []timeline.Input
	for _, in := range inputs {
		files = append(files, in.Input)
	}
	options.Formats = append(slices.Clip(options.Formats), lines.Plain) // a log needs no configuration
	return timeline.Read(ctx, files, options)
}

// readAll visits every item of the inputs, and moves the progress bar on.
func readAll(ctx context.Context, inputs []input, options timeline.Options, bar *progress, visit func(timeline.Item) error) error {
	feed := readEvents(ctx, inputs, options)
	defer feed.Close()
	for events := 0; ; bar.update(feed.BytesRead(), events) {
		items, end := feed.Next()
		for _, item := range items {
			if err := visit(item); err != nil {
				return err
			}
			if item.Event != nil {
				events++
			}
		}
		if errors.Is(end, io.EOF) {
			return nil
		} else if end != nil {
			return end
		}
	}
}

// oneStandardInput refuses a command line that would read standard input twice.
func oneStandardInput(config string, paths []string) error {
	all := append([]string{config}, paths...)
	if first := slices.Index(all, "-"); first >= 0 && slices.Contains(all[first+1:], "-") {
		return usagef("only one file can be -, the standard input")
	}
	return nil
}

// largestDocument bounds a configuration, subscription or message before any configured limit applies.
const largestDocument = 64 << 20

// document reads a whole file, and returns the name that messages give it.
func (a *app) document(ctx context.Context, path string) (name string, text []byte, err error) {
	in, err := a.input(path)
	if err != nil {
		return "", nil, err
	}
	text, err = interruptibly(ctx, func() ([]byte, error) {
		source, err := in.Open()
		if err != nil {
			return nil, err
		}
		defer source.Close()
		return readDocument(in.Name, source)
	})
	a.remember(in.Name, text)
	return in.Name, text, err
}

func readDocument(name string, r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, largestDocument+1))
	switch {
	case err != nil:
		return nil, unreadable(name, err)
	case len(text) > largestDocument:
		return nil, core.Position{File: name}.Errorf(core.CodeTooLarge,
			"a configuration, subscription or message may take %s at most", core.FormatSize(largestDocument))
	}
	return text, nil
}

func (a *app) remember(name string, text []byte) {
	if a.texts == nil {
		a.texts = map[string][]byte{}
	}
	a.texts[name] = text
}

// interruptibly leaves behind a read that is still waiting when ctx ends.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

func (a *app) subscription(ctx context.Context, path string, limits core.Limits) (core.Source, error) {
	name, text, err := a.document(ctx, path)
	if err != nil {
		return core.Source{}, err
	}
	if first := firstCharacter(text); first == '{' || first == '[' {
		return core.Source{}, core.Position{File: name}.Errorf(core.CodeBadStructure, "expected a subscription, which is XML, but this is JSON")
	}
	return parser.Subscription(name, text, limits)
}

// firstCharacter returns the first ASCII character of a text that is not white space, in any encoding.
func firstCharacter(text []byte) byte {
	if i := slices.IndexFunc(text, func(c byte) bool { return c > ' ' && c < 0x7f }); i >= 0 {
		return text[i]
	}
	return 0
}
