package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/cmd/cli/internal/reference"
	"github.com/espalier-pubsub/espalier/core"
)

func (a *app) pluginsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plugins [NAME]",
		Short: "List the components, or describe one",
		Long: `Plugins lists every component of this program. Given a name, it shows that component's
parameters, what it needs and an example. Given a kind, such as operator, it lists that kind.`,
		Example: "  espalier plugins\n  espalier plugins then\n  espalier plugins input-filter",
		Args:    cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
			for _, entry := range reference.Of(a.registry) {
				names = append(names, entry.Name+"\t"+entry.Doc)
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) error { return a.plugins(strings.Join(args, "")) },
	}
	a.formatFlag(cmd, formatJSON, formatXML, formatText, formatMarkdown)
	return cmd
}

func (a *app) plugins(name string) error {
	entries, inFull, err := chooseEntries(reference.Of(a.registry), name)
	if err != nil {
		return err
	}
	out := a.newPrinter()
	columns, _ := terminalWidth(a.Out)
	switch {
	case out.format == formatMarkdown:
		out.line([]byte(reference.Markdown(entries)))
	case out.format == formatText && inFull:
		out.line([]byte(reference.Text(entries, columns)))
	case out.format == formatText:
		out.line([]byte(reference.List(entries, columns)))
	default:
		for _, entry := range entries {
			write := entry.JSON
			if out.format == formatXML {
				write = entry.XML
			}
			line, err := write()
			if err != nil {
				return err
			}
			out.line(append(out.buffer, line...))
		}
	}
	return out.flush()
}

// chooseEntries returns those with the name, which are shown in full, or else those of that kind.
func chooseEntries(all []reference.Entry, name string) (entries []reference.Entry, inFull bool, err error) {
	if name = strings.Trim(name, "</>"); name == "" {
		return all, false, nil
	}
	var names []string
	var ofKind []reference.Entry
	for _, entry := range all {
		names = append(names, entry.Name)
		if strings.EqualFold(entry.Name, name) || strings.EqualFold(string(entry.Kind)+":"+entry.Name, name) {
			entries = append(entries, entry)
		} else if slices.Contains([]string{string(entry.Kind), string(entry.Kind) + "s"}, strings.ToLower(name)) {
			ofKind = append(ofKind, entry)
		}
	}
	switch {
	case len(entries) > 0:
		return entries, true, nil
	case len(ofKind) > 0:
		return ofKind, false, nil
	}
	return nil, false, core.Errorf(core.CodeUnknownComponent, "unknown component %s%s", core.Quote(name), core.Suggest(name, names))
}
