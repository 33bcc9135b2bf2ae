// Package panel is how a service adds pages to the web console. It describes figures, charts, tables and
// forms as Go values; the console draws them, keeps them fresh, and sorts, searches and pages the tables.
// All text is shown as text, and only clients that may administer the service reach a panel.
//
// The package links none of the console, and a [Provider] needs no console to be selected.
package panel

import (
	"context"
	"io/fs"
	"net/url"

	"github.com/espalier-pubsub/espalier/core"
)

// Provider is a service that has panels. Panels is called for each request, so it should only build values.
type Provider interface {
	Panels() []Panel
}

// Status is the name of the console's first panel.
const Status = "status"

// Panel is one page. Panels that share a name are shown as one, under the title of the first; that is how a
// service adds to [Status].
type Panel struct {
	Name  string // in the page's address: lower-case letters, digits and hyphens
	Title string
	Group string // the heading that it stands under in the menu, such as the pack's name
	Doc   string // a sentence under the title

	// View returns what the page shows now. It is called concurrently, at each refresh of each open page.
	View    func(r *Request) ([]Section, error)
	Actions []Action

	// Files, if set, holds the ES module panel.js and whatever that loads, for what sections cannot express.
	// The console calls its exported function mount, and shows the result below the sections.
	Files fs.FS
}

// Request is an administrator's request for a view or an action.
type Request struct {
	Context context.Context
	Session *core.Session
	Query   url.Values // of the page's address, as a [Link] gave it
}

// Action is something that a [Form] or a [Button] does.
type Action struct {
	Name    string
	Label   string      // on its button
	Confirm string      // if set, a question to which the user must agree first; the button is marked as dangerous
	Params  core.Params // the fields of its form, labelled by their names; parts are not allowed
	// Do gets the checked parameters, of which empty ones count as left out, and returns a sentence that says
	// what was done. An error from [core.Args.Errorf] is shown beside that field.
	Do func(r *Request, args *core.Args) (string, error)
}

// Values are the texts of an action's parameters, by name. Those of a repeated one stand one to a line.
type Values map[string]string
