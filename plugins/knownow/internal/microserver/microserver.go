// Package microserver has what the KnowNow pack gives to browsers: the JavaScript library that pages load from
// do_method=lib, the console's panels that use it, and a server of static pages.
package microserver

import (
	"embed"
	"fmt"
	"sync"
	"time"
)

//go:embed library/*.js
var sources embed.FS

// parts share one scope, and each may use at once what those before it declare.
var parts = []string{"text", "settings", "localisation", "inspection", "mapping", "status", "http", "requests", "tunnel", "subscriptions", "kn"}

var library = sync.OnceValue(func() []byte {
	script := []byte("(() => {\n'use strict';\nif (self.kn?.tunnelURI) return; // the page has loaded it already\n")
	for _, part := range parts {
		source, err := sources.ReadFile("library/" + part + ".js")
		if err != nil {
			panic(err)
		}
		script = append(append(script, '\n'), source...)
	}
	return append(script, "})();\n"...)
})

// AppendLibrary appends the library to the script of whoami. It takes a tunnel for broken that has been silent
// for much longer than keepAlive.
func AppendLibrary(whoami []byte, keepAlive time.Duration) []byte {
	return append(fmt.Appendf(whoami, "self.kn_keepAlive = %g;\n", keepAlive.Seconds()), library()...)
}
