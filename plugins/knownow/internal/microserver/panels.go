package microserver

import (
	"embed"
	"io/fs"

	"github.com/espalier-pubsub/espalier/services/console/panel"
)

//go:embed panels/kn-test panels/kn-ping
var panelFiles embed.FS

// Panels returns KN Test and KN Ping, which run the library in the administrator's browser.
func Panels(group string) []panel.Panel {
	scripted := func(name, title, doc string) panel.Panel {
		files, _ := fs.Sub(panelFiles, "panels/"+name) // it fails only for a malformed name
		return panel.Panel{Name: name, Title: title, Group: group, Doc: doc, Files: files}
	}
	return []panel.Panel{
		scripted("kn-test", "KN Test", "Checks that this browser, the JavaScript Microserver and the router work together."),
		scripted("kn-ping", "KN Ping", "Times events from this browser through the router and back."),
	}
}
