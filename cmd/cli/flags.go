package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// parsedFlag is a flag that a function reads into its variable.
type parsedFlag[T any] struct {
	value *T
	parse func(string) (T, error)
	kind  string // stands for the value in help
	shown string // the default, in help
}

func (f *parsedFlag[T]) Type() string   { return f.kind }
func (f *parsedFlag[T]) String() string { return f.shown }

func (f *parsedFlag[T]) Set(text string) (err error) {
	*f.value, err = f.parse(text)
	return err
}

// choiceFlag adds a flag that takes one of some words, in any letter case.
func choiceFlag[T ~string](cmd *cobra.Command, value *T, name, usage string, choices ...T) {
	var words []string
	for _, choice := range choices {
		words = append(words, string(choice))
	}
	parse := func(text string) (T, error) {
		if choice := T(strings.ToLower(text)); slices.Contains(choices, choice) {
			return choice, nil
		}
		return "", fmt.Errorf("choose one of %s", strings.Join(words, ", "))
	}
	cmd.Flags().Var(&parsedFlag[T]{value, parse, strings.Join(words, "|"), string(*value)}, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// countFlag adds a flag that takes a number above zero.
func countFlag(cmd *cobra.Command, value *int, name, usage string) {
	parse := func(text string) (int, error) {
		if n, err := strconv.Atoi(text); err == nil && n > 0 {
			return n, nil
		}
		return 0, errors.New("give a whole number above zero")
	}
	cmd.Flags().Var(&parsedFlag[int]{value, parse, "N", ""}, name, usage)
}

func configFlag(cmd *cobra.Command, path *string, usage string) {
	cmd.Flags().StringVarP(path, "config", "c", "", usage)
	_ = cmd.MarkFlagFilename("config", "xml")
}
