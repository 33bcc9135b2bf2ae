// Operator is the whole espalier command line with one more operator, <changed>.
//
//	go run ./examples/operator match examples/operator/changes.xml examples/operator/door.jsonl
package main

import "github.com/espalier-pubsub/espalier/cmd/cli"

func main() { cli.Main(Changed) }
