package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/core"
)

// helpCommand stands in for cobra's, which takes an unknown command for a success.
func helpCommand() *cobra.Command {
	names := func(root *cobra.Command) (names []string) {
		for _, cmd := range root.Commands() {
			if !cmd.Hidden {
				names = append(names, cmd.Name())
			}
		}
		return names
	}
	return &cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Show the help of a command",
		Example: "  espalier help match",
		Args:    cobra.MaximumNArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return names(cmd.Root()), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, _, err := cmd.Root().Find(args)
			if err != nil {
				return usagef("unknown command %s%s", core.Quote(args[0]), core.Suggest(args[0], names(cmd.Root())))
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print the script that completes commands in a shell",
		Example: `  source <(espalier completion bash)
  espalier completion fish > ~/.config/fish/completions/espalier.fish`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		Args:      cobra.MatchAll(needs(1, "a shell: bash, zsh, fish or powershell"), cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root, out := cmd.Root(), cmd.OutOrStdout(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			default:
				return root.GenPowerShellCompletionWithDesc(out)
			}
		},
	}
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  espalier version",
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return a.result("espalier", fmt.Sprintf("espalier %s (%s, %s)", version(), runtime.Version(), platform),
				text("version", version()), text("go", runtime.Version()), text("platform", platform))
		},
	}
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	return cmd
}

// release is the version that packaging/release has the linker stamp in.
var release string

// version is that of this module, also when it is built into another's program.
func version() string {
	if release != "" {
		return release
	}
	const module = "github.com/espalier-pubsub/espalier"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Replace == nil && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
