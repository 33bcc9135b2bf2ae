package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/plugins/codec/lines"
)

// inputFormatFlag adds the flag for the formats that content does not tell, since a pipe has no name to go by.
func inputFormatFlag(cmd *cobra.Command, contentType *string) {
	const name = "input-format"
	parse := func(text string) (string, error) {
		switch strings.ToLower(text) {
		case "csv":
			return "text/csv", nil
		case "tsv":
			return "text/tab-separated-values", nil
		case "lines":
			return lines.MediaType, nil
		}
		if !strings.Contains(text, "/") {
			return "", errors.New("give csv, tsv, lines or the content type of a codec; XML and JSON are told by their content")
		}
		return text, nil
	}
	cmd.Flags().Var(&parsedFlag[string]{contentType, parse, "csv|tsv|lines|TYPE", ""}, name, "read the input as a table, a log, or the content type of a codec, whatever its name")
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions([]string{"csv", "tsv", "lines"}, cobra.ShellCompDirectiveNoFileComp))
}
