// Espalier serves, publishes, subscribes to and replays events. Run "espalier help" for its commands.
package main

import "github.com/espalier-pubsub/espalier/cmd/cli"

func main() { cli.Main() }
