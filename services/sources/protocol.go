package sources

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/records"
)

// Protocol is the protocol <request>.
var Protocol = core.Protocol{
	Tag: "request",
	Doc: "Registers and browses event sources, as CASSIUS does. The commands inside run in order, and all succeed or none does.",
	Example: `<request>
  <registerAccount accountName="files"/>
  <newObject accountName="files" objectId="docs" objectName="Documents"/>
  <listObjects accountName="files"/>
</request>`,
	Params: append(commandParams(), pollParam),
	Rules:  needsService,
	Handle: handle,
}

var pollParam = core.Part("poll",
	core.String("command").Doc("Start, stop, pause or resume."),
	core.String("pollInterval").Doc("The time between deliveries."),
	core.String("since").Doc("The time from which to deliver."),
).Doc("Is handed to the protocol <poll> after the other commands.")

// exchange is one request that is being answered.
type exchange struct {
	directory
	edit       *records.Edit
	lastChecks []func() error
	session    *core.Session
	page       *records.Page
	response   *core.Element
}

func handle(r *core.Request) (*core.Element, error) {
	x := &exchange{session: r.Session, page: records.NewPage(r), response: core.NewElement("response")}
	poll, err := checkPoll(r)
	if err == nil {
		err = r.Session.Broker().Update(r.Context, func(tx *core.Tx) error { return x.runAll(tx, r.Args) })
	}
	if err != nil || poll == nil {
		return x.response, err
	}
	answers, err := r.Session.Send(r.Context, poll)
	if err != nil {
		return nil, core.Errorf(core.CodeOf(err), "<poll> failed, after the other commands had succeeded: %w", err)
	}
	return x.response.Add(answers.Children...), nil
}

// checkPoll returns the <protocol> that a request's <poll> makes, if it has one.
func checkPoll(r *core.Request) (*core.Element, error) {
	if r.Part("poll") == nil {
		return nil, nil
	}
	poll := core.NewElement("protocol").Add(r.Part("poll").Element())
	return poll, r.Session.Broker().CheckProtocol(poll)
}

func (x *exchange) runAll(tx *core.Tx, request *core.Args) (err error) {
	if x.directory, err = findDirectory(x.session.Broker()); err != nil {
		return err
	}
	x.edit = x.table.Edit()
	defer x.edit.Discard()
	var tags []string
	for _, c := range commands {
		tags = append(tags, c.Spec().Name)
	}
	for _, a := range request.Parts(tags...) {
		c := commands[slices.IndexFunc(tags, a.Element().Is)]
		if err = checkNames(a, c.Spec().Params); err == nil {
			err = c.run(x, a)
		}
		if err != nil {
			return a.Element().Position.Locate(err)
		}
	}
	for _, check := range append(x.lastChecks, x.edit.Overflow) {
		if err := check(); err != nil {
			return err
		}
	}
	x.edit.Commit(tx)
	return nil
}

// longestName matters because names are repeated in the keys of all that lies under them.
const longestName = 1024

var mayBeEmpty = []string{"objectType", "parentId", "newObjectType", "newParentId", "after"}

func checkNames(a *core.Args, params core.Params) error {
	for _, param := range params {
		p := param.Spec()
		if p.Type != core.ParamString || p.Name == "description" || p.Name == "newDescription" {
			continue
		}
		for _, name := range a.Strings(p.Name) {
			switch {
			case name == "" && !slices.Contains(mayBeEmpty, p.Name):
				return a.Errorf(p.Name, "%s must not be empty", p.Name)
			case len(name) > longestName:
				return a.Errorf(p.Name, "%s has %d bytes, and may have %d", p.Name, len(name), longestName)
			case strings.Contains(name, separator):
				return a.Errorf(p.Name, "%s must not hold a zero byte", p.Name)
			}
		}
	}
	return nil
}

func (x *exchange) authorize(action core.Action, account string) error {
	return x.session.Authorize(core.Access{Action: action, Name: account})
}

func (x *exchange) list(tag string) *core.Element {
	list := core.NewElement(tag)
	x.response.Add(list)
	return list
}
