package cli

import (
	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/parser/schema"
)

func (a *app) schemaCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Print the XML Schema of the configured languages",
		Long: `Schema prints the XSD of exactly the subscriptions, policies, protocol messages and events
that a configuration takes, for an editor to complete and check them.`,
		Example: "  espalier schema > espalier.xsd\n  espalier schema --config service.xml > service.xsd",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			engine, err := a.idleBroker(cmd.Context(), path)
			if err != nil {
				return err
			}
			out := &printer{out: a.Out, buffer: schema.Compose(engine.Broker().Components())}
			return out.flush()
		},
	}
	configFlag(cmd, &path, "describe the configuration in `FILE` (default: the standard pack)")
	return cmd
}
