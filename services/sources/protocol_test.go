package sources_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/protocoltest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/sources"
)

const tags = `<protocol><plugin use="request"/></protocol><subscription><plugin use="source"/></subscription>`

const files = `
<registerAccount accountName="files" description="The file server"/>
<defineType accountName="files" typeName="Folder"/>
<defineType accountName="files" typeName="File"><associatedEvent>changed</associatedEvent><associatedEvent>deleted</associatedEvent></defineType>
<newObject accountName="files" objectId="root" objectName="/" objectType="Folder"/>
<newObject accountName="files" objectId="docs" objectName="Documents" objectType="Folder" parentId="root"/>
<newObject accountName="files" objectId="7" objectName="plan.txt" objectType="File" parentId="docs"/>
<newObject accountName="files" objectId="music" objectName="Music" objectType="Folder" parentId="root"/>`

// start selects the services among the extra components.
func start(t testing.TB, more string, extra ...core.Component) *ct.Rig {
	services := `<service use="sources"/>`
	for _, c := range extra {
		if d := c.Declaration(); d.Kind == core.KindService {
			services += `<service use="` + d.Name + `"/>`
		}
	}
	return ct.Start(t, tags+"<services>"+services+"</services>"+more, append(extra, sources.Service, sources.Protocol, sources.Source)...)
}

func try(rig *ct.Rig, commands string) error {
	_, err := protocoltest.Try(rig, "<request>"+commands+"</request>")
	return err
}

func request(t ct.T, rig *ct.Rig, commands string) *core.Element {
	t.Helper()
	return protocoltest.Send(t, rig, "<request>"+commands+"</request>")
}

// listed returns the fields of each record in the first list, with a slash between them.
func listed(response *core.Element, fields ...string) string {
	var records []string
	for _, record := range response.Children[0].Children {
		var texts []string
		for _, name := range fields {
			if field := record.Child(name); field != nil {
				texts = append(texts, field.Text)
			}
		}
		records = append(records, strings.Join(texts, "/"))
	}
	return strings.Join(records, " ")
}

func everything(t ct.T, rig *ct.Rig) string {
	return string(parser.AppendElement(nil, request(t, rig, `<listAccounts/><listObjects accountName="files"/><listTypes accountName="files"/>`)))
}

func TestMessagesInTheFormOfTheOriginalSchema(t *testing.T) {
	rig := start(t, "")
	send := func(commands string) string {
		commands = strings.NewReplacer("</", "</c:", "<", "<c:").Replace("<request>" + commands + "</request>")
		message := `<m:message xmlns:m="urn:m" xmlns:c="urn:c"><m:protocol>` + commands + `</m:protocol></m:message>`
		return string(parser.AppendElement(nil, protocoltest.Send(t, rig, message)))
	}
	ct.Equal(t, send(`
		<registerAccount><accountName> lab </accountName><description>R&amp;D &lt;1&gt;</description></registerAccount>
		<listAccounts></listAccounts>
		<newObject><objectName>Door</objectName><objectId>d1</objectId><accountName>lab</accountName><objectType>Sensor</objectType></newObject>
		<modifyObject><objectName>Door</objectName><objectId>d1</objectId><newObjectName>Gate</newObjectName></modifyObject>
		<listObjects><accountName>lab</accountName></listObjects>
		<defineType><typeName>Sensor</typeName><associatedEvent>opened</associatedEvent><associatedEvent>shut</associatedEvent></defineType>
		<listTypes><accountName>lab</accountName></listTypes>`),
		`<response><accountList><account><accountName>lab</accountName><description>R&amp;D &lt;1&gt;</description></account></accountList>`+
			`<objectList><object><objectName>Gate</objectName><objectId>d1</objectId><accountName>lab</accountName><objectType>Sensor</objectType></object></objectList>`+
			`<typeList><type><typeName>Sensor</typeName><associatedEvent>opened</associatedEvent><associatedEvent>shut</associatedEvent></type></typeList></response>`)
	ct.Equal(t, send(`
		<removeObject><objectId>d1</objectId><accountName>lab</accountName></removeObject>
		<removeType><accountName>lab</accountName><typeName>Sensor</typeName></removeType>
		<listTypes><accountName>lab</accountName></listTypes>`), `<response><typeList/></response>`)
	ct.Equal(t, send(`<unregisterAccount><accountName>lab</accountName></unregisterAccount><listAccounts/>`), `<response><accountList/></response>`)
	ct.Equal(t, rig.Metric("sources_bytes"), 0)
}

func TestBrowsing(t *testing.T) {
	rig := start(t, "")
	request(t, rig, files+files+`<registerAccount accountName="doors"/><defineType typeName="File" description="shared"/><defineType typeName="Any"/>`)
	for command, want := range map[string]string{
		`<listAccounts/>`:                                               "doors files/The file server",
		`<listAccounts accountName="doors"/>`:                           "doors",
		`<listObjects accountName="doors"/>`:                            "",
		`<listObjects accountName="files"/>`:                            "files/root files/docs files/7 files/music",
		`<listObjects accountName="files" objectId="docs"/>`:            "files/docs files/7",
		`<listObjects accountName="files" levels="1"/>`:                 "files/root",
		`<listObjects accountName="files" objectId="root" levels="1"/>`: "files/root files/docs files/music",
		`<listTypes accountName="files"/>`:                              "Any File/changed Folder",
		`<listTypes accountName="doors" typeName="File"/>`:              "File/shared",
	} {
		ct.Equal(t, command+listed(request(t, rig, command), "accountName", "objectId", "typeName", "description", "associatedEvent"), command+want)
	}
}

func TestARenamedAccountTakesItsObjectsAndTypesAlong(t *testing.T) {
	rig := start(t, "")
	request(t, rig, files)
	before := everything(t, rig)
	request(t, rig, `<changeAccount accountName="files" newAccountName="disk"/>`)
	ct.Refused(t, try(rig, `<listObjects accountName="files"/>`), core.CodeNotFound)
	ct.Refused(t, try(rig, `<removeType accountName="disk" typeName="File"/>`), core.CodeInUse)
	request(t, rig, `<changeAccount accountName="disk" newAccountName="files"/>`)
	ct.Equal(t, everything(t, rig), before)
	ct.Equal(t, listed(request(t, rig, `<changeAccount accountName="files" newDescription=""/><listAccounts/>`), "accountName", "description"), "files")
}

func TestARefusedRequestNamesItsLineAndChangesNothing(t *testing.T) {
	rig := start(t, "")
	request(t, rig, files+`<registerAccount accountName="spare"/><newObject accountName="spare" objectId="docs" objectName="Documents"/>`)
	before := everything(t, rig)
	for _, c := range []struct {
		command string
		code    core.Code
		says    string
	}{
		{`<registerAccount accountName="files"/>`, core.CodeConflict, "<changeAccount>"},
		{`<registerAccount accountName="` + strings.Repeat("x", 1025) + `"/>`, core.CodeBadValue, "may have 1024"},
		{`<unregisterAccount accountName="file"/>`, core.CodeNotFound, `no account "file"`},
		{`<changeAccount accountName="files" newAccountName="spare"/>`, core.CodeConflict, `"spare" already`},
		{`<changeAccount accountName="files" newAccountName=""/>`, core.CodeBadValue, "must not be empty"},
		{`<newObject accountName="files" objectId="docs" objectName="Other"/>`, core.CodeConflict, "<modifyObject>"},
		{`<newObject accountName="files" objectId="x" objectName="x" parentId="doc"/>`, core.CodeNotFound, `did you mean "docs"`},
		{`<newObject accountName="files" objectId="x" objectName="x" parentId="x"/>`, core.CodeNotFound, `no object "x"`},
		{`<newObject accountName="files" objectId="x" objectName="x" objectType="Fiel"/>`, core.CodeNotFound, `no type "Fiel"`},
		{`<removeObject accountName="files" objectId="8"/>`, core.CodeNotFound, `no object "8"`},
		{`<modifyObject objectId="docs" newObjectName="x"/>`, core.CodeConflict, "give the accountName"},
		{`<modifyObject objectId="7" objectName="other.txt"/>`, core.CodeNotFound, `the name "other.txt"`},
		{`<modifyObject objectId="7" newObjectId="music"/>`, core.CodeConflict, `"music" already`},
		{`<modifyObject objectId="7" newObjectType="Song"/>`, core.CodeNotFound, `no type "Song"`},
		{`<modifyObject objectId="root" newParentId="7"/>`, core.CodeCycle, "which is part of it"},
		{`<listObjects accountName="files" after="gone"/>`, core.CodeNotFound, "begin it again"},
		{`<removeType accountName="files" typeName="File"/>`, core.CodeInUse, `the object "7"`},
		{`<listTypes accountName="files" typeName="Song"/>`, core.CodeNotFound, `no type "Song"`},
		{`<registerAcount accountName="x"/>`, core.CodeUnknownTag, `did you mean "registerAccount"`},
		{`<poll><command>start</command></poll>`, core.CodeUnknownTag, "<poll>"},
	} {
		err := try(rig, `<newObject accountName="files" objectId="new" objectName="New"/>`+"\n"+c.command)
		ct.Refused(t, err, c.code, "message.xml:2:", c.says)
		ct.Equal(t, everything(t, rig), before)
	}
}

func TestTheHierarchyHasAtMost64Levels(t *testing.T) {
	rig := start(t, "")
	chain := `<newObject accountName="files" objectId="1st" objectName="x"/>`
	parent := "1st"
	for level := 2; level <= 64; level++ {
		chain += fmt.Sprintf(`<newObject accountName="files" objectId="l%d" objectName="x" parentId="%s"/>`, level, parent)
		parent = fmt.Sprint("l", level)
	}
	request(t, rig, files+chain)
	ct.Refused(t, try(rig, `<newObject accountName="files" objectId="x" objectName="x" parentId="l64"/>`), core.CodeTooLarge, "64 levels")
	ct.Refused(t, try(rig, `<modifyObject objectId="docs" newParentId="l63"/>`), core.CodeTooLarge, "64 levels")
	request(t, rig, `<modifyObject objectId="docs" newParentId="l62"/>`)
	ct.Equal(t, len(request(t, rig, `<listObjects accountName="files"/>`).Children[0].Children), 68)
	request(t, rig, `<unregisterAccount accountName="files"/>`)
	ct.Equal(t, rig.Metric("sources_bytes"), 0)
}

func TestLongListsComeInPages(t *testing.T) {
	rig := start(t, `<limits subscription="1KiB"/>`)
	var want []string
	for i := range 60 {
		want = append(want, fmt.Sprintf("n%02d", i))
		request(t, rig, strings.ReplaceAll(`<registerAccount accountName="N"/><defineType typeName="N"/>
			<newObject accountName="n00" objectId="N" objectName="N"/>`, "\"N\"", `"`+want[i]+`"`))
	}
	for command, field := range map[string]string{
		`listAccounts`: "accountName", `listObjects accountName="n00"`: "objectId", `listTypes accountName="n00"`: "typeName",
	} {
		got, after, pages := "", "", 0
		for more := true; more && pages < 60; pages++ {
			response := request(t, rig, `<`+command+` after="`+after+`"/>`)
			got += listed(response, field)
			if more = response.Children[0].Child("more") != nil; more {
				after, _ = response.Children[0].Child("more").Attr("after")
			}
		}
		ct.Equal(t, strings.TrimSpace(got), strings.Join(want, " "))
		ct.Equal(t, pages > 1, true)
	}
}

func TestAFullDirectoryRefusesTheWholeRequest(t *testing.T) {
	rig := start(t, "")
	request(t, rig, files)
	before := everything(t, rig)
	ct.Must(t, rig.Change(fmt.Sprintf(`%s<services><service use="sources" memory="%.0f"/></services>`, tags, rig.Metric("sources_bytes")+300)))
	long := strings.Repeat("x", 400)
	for _, command := range []string{
		`<registerAccount accountName="a"/><registerAccount accountName="` + long + `"/>`,
		`<changeAccount accountName="files" newAccountName="` + long + `"/>`,
		`<modifyObject objectId="root" newObjectId="` + long + `"/>`,
	} {
		ct.Refused(t, try(rig, command), core.CodeOverflow, `<service use="sources" memory>`)
		ct.Equal(t, everything(t, rig), before)
	}
}

func TestOnlyCommittedRequestsSurviveARestart(t *testing.T) {
	ledger := new(coretest.Ledger)
	rig := start(t, "", ledger.Service())
	request(t, rig, files+`<modifyObject objectId="docs" newObjectId="papers" newParentId="music"/>`)
	before := everything(t, rig)
	ledger.BeforeCommit = func([]core.Write) error { return errors.New("the disk is full") }
	ct.Refused(t, try(rig, `<unregisterAccount accountName="files"/>`), core.CodeCommitFailed)
	ct.Equal(t, everything(t, rig), before)
	ct.Equal(t, everything(t, start(t, "", ledger.Service())), before)
}

func TestTheAuthorizerIsAskedForEachAccount(t *testing.T) {
	rig := start(t, "", protocoltest.Denies(func(who string, what core.Access) bool {
		return who == "stranger" && what.Name == "files" || who != "" && what.Action == sources.ActionRegister && what.Name != who
	}).Service())
	request(t, rig, files+`<registerAccount accountName="reader"/><defineType typeName="Any"/>`)
	before := everything(t, rig)
	ct.Equal(t, everything(t, rig.As("reader")), before)
	for _, command := range []string{
		`<registerAccount accountName="other"/>`, `<unregisterAccount accountName="files"/>`, `<changeAccount accountName="files" newDescription="x"/>`,
		`<changeAccount accountName="reader" newAccountName="other"/>`, `<newObject accountName="files" objectId="x" objectName="x"/>`,
		`<removeObject accountName="files" objectId="7"/>`, `<modifyObject accountName="files" objectId="7" newObjectName="x"/>`,
		`<defineType typeName="x"/>`, `<defineType accountName="files" typeName="x"/>`, `<removeType accountName="reader" typeName="Any"/>`,
	} {
		ct.Refused(t, try(rig.As("reader"), command), core.CodeDenied)
	}
	ct.Refused(t, try(rig.As("reader"), `<modifyObject objectId="7" newObjectName="x"/>`), core.CodeNotFound)
	for _, command := range []string{"listAccounts", "listObjects", "listTypes"} {
		ct.Refused(t, try(rig.As("stranger"), `<`+command+` accountName="files"/>`), core.CodeDenied)
	}
	ct.Equal(t, listed(request(t, rig.As("stranger"), `<listAccounts/>`), "accountName"), "reader")
	ct.Equal(t, everything(t, rig), before)
}

func TestAPollInsideARequestGoesToThePollProtocol(t *testing.T) {
	poll := core.Protocol{Tag: "poll", Params: core.Params{core.String("command")}, Handle: func(r *core.Request) (*core.Element, error) {
		if r.String("command") != "start" {
			return nil, core.Errorf(core.CodeConflict, "nothing is polled")
		}
		return core.NewElement("polling"), nil
	}}
	rig := start(t, "", poll)
	ct.Must(t, rig.Change(strings.Replace(tags, "</protocol>", `<plugin use="poll"/></protocol>`, 1)+`<services><service use="sources"/></services>`))
	response := request(t, rig, `<listAccounts/><poll><command>start</command></poll>`)
	ct.Equal(t, string(parser.AppendElement(nil, response)), `<response><accountList/><polling/></response>`)
	ct.Refused(t, try(rig, files+`<poll command="stop"/>`), core.CodeConflict, "the other commands had succeeded", "nothing is polled")
}
