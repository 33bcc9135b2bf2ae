package console_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/console"
	"github.com/espalier-pubsub/espalier/services/console/panel"
	"github.com/espalier-pubsub/espalier/services/web"
)

const discardPears = `{"item":"pears"}`

func TestEveryRouteButThePageObeysTheGuards(t *testing.T) {
	s := serve(t, withShop)
	paths := strings.NewReplacer("{panel}/{file...}", "window/panel.js", "{panel}", "stock", "{action}", "discard", "{file...}", "")
	var open []string
	for _, router := range core.FindAll[web.Router](s.Broker) {
		for _, route := range router.Routes() {
			line := paths.Replace(route.Pattern)
			for _, header := range [][]string{{"Origin", "https://other.example"}, {"Host", "rebound.example"}} {
				ct.Equal(t, s.send(line, discardPears, header...).status, http.StatusForbidden)
			}
			if s.send(line, discardPears, "X-Forwarded-For", "192.0.2.1").status != http.StatusForbidden {
				open = append(open, line)
			}
		}
	}
	ct.Equal(t, fmt.Sprint(open), "[GET /console GET /console/ GET /console/lib/client.js]")
	ct.Equal(t, s.send("GET /console/api/panels/stock/discard", discardPears).status >= 400, true)
	ct.Equal(t, s.shop().has("pears"), true)

	s = serve(t, withShop+`<allow admin="127.0.0.1"/>`)
	ct.Says(t, s.send("POST /console/api/panels/stock/discard", discardPears, "X-Forwarded-For", "192.0.2.1").body, "Discarded pears")
	ct.Says(t, s.send("GET /console/api/panels/status", "").body, "panel=stock action=discard address=127.0.0.1")
}

type onlyLooks struct{}

func (onlyLooks) Authorize(_ core.Principal, what core.Access) error {
	if strings.HasSuffix(what.Name, "/discard") {
		return errors.New("look, but do not touch")
	}
	return nil
}

func TestAnAuthorizerCanTellActionsApart(t *testing.T) {
	s := serve(t, withShop, serviceOf("guard", onlyLooks{}))
	ct.Equal(t, len(s.view("stock")), 3)
	ct.Says(t, s.send("POST /console/api/panels/stock/discard", discardPears).body, "denied", "do not touch")
	ct.Equal(t, s.shop().has("pears"), true)
}

func TestFilesHaveTheirTypesAndThePolicy(t *testing.T) {
	s := serve(t, withShop)
	ct.Equal(t, s.send("GET /console", "").header.Get("Location"), "console/")
	for path, kind := range map[string]string{"": "text/html", "lib/main.js": "text/javascript", "panels/window/panel.css": "text/css"} {
		header := s.send("GET /console/"+path, "").header
		ct.Says(t, header.Get("Content-Type"), kind)
		ct.Says(t, header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
	}
	for _, path := range []string{"lib", "missing.js", "panels/stock/panel.js", "panels/workbench/..%2f..%2findex.html"} {
		ct.Says(t, s.send("GET /console/"+path, "").body, "the console has no file")
	}
}

func TestBadRequestsAreToldTheCause(t *testing.T) {
	s := serve(t, withShop)
	for _, c := range [][3]string{
		{"GET panels/stok", "", `no panel \"stok\"; did you mean`},
		{"GET panels/stock?tables=[", "", `cannot read the parameter \"tables\"`},
		{"GET panels/stock?query=%25zz", "", "cannot read the query"},
		{"GET panels/components?query=name%3Dnone", "", `no component \"none\"`},
		{"GET tree?id=none", "", `no subscription \"none\"`},
		{"POST panels/stock/discrd", "{}", `has no action \"discrd\"`},
		{"POST panels/stock/discard", `{"item":1}`, "a JSON object of strings"},
		{"POST panels/stock/discard", `{"item":""}`, "missing-parameter"},
		{"POST panels/stock/discard", `{"item":"pears","itme":"x"}`, "unknown-parameter"},
		{"POST panels/stock/discard", strings.Repeat(" ", 1<<20+1), "too-large"},
		{"POST check/subscription", "<filter>\n<GT/></filter>", `"line":2`},
		{"POST check/configuration", "<architecture>\n<servces/></architecture>", `"line":2`},
	} {
		ct.Says(t, s.send(strings.Replace(c[0], " ", " /console/api/", 1), c[1]).body, c[2])
	}
	ct.Refused(t, ct.Check(t, `<services><service use="console" history="2h"/></services>`, console.Service), core.CodeBadValue, "from 10s to 1h")
	ct.Refused(t, ct.Check(t, `<services><service use="console" log="10001"/></services>`, console.Service), core.CodeBadValue, "at most 10,000")
}

func showing(name string, sections ...panel.Section) panel.Panel {
	return panel.Panel{Name: name, View: func(*panel.Request) ([]panel.Section, error) { return sections, nil }}
}

func TestAFaultyPanelSaysWhatIsWrongAndSparesTheOthers(t *testing.T) {
	s := serve(t, "", serviceOf("faulty", provider{
		showing("ragged", panel.Table{Title: "T", Columns: []string{"a", "b"}, Rows: [][]panel.Cell{{1}}}),
		showing("pointer", &panel.Text{}),
		showing(panel.Status, panel.Form{Action: "absent"}),
	}))
	ct.Says(t, s.send("GET /console/api/panels/ragged", "").body, "row 1 of the table", "1 cells for 2 columns")
	ct.Says(t, s.send("GET /console/api/panels/pointer", "").body, "*panel.Text is not a section")
	status := s.view("status")
	ct.Says(t, status[3].Body, `no action "absent"`)
	ct.Equal(t, status[4].Title, "Event log")
}

func TestCellsAreWrittenExactlyAndWithinABound(t *testing.T) {
	row := []panel.Cell{
		int64(math.MinInt64), uint64(math.MaxUint64), 0.1, math.NaN(), nil, true, time.Time{}, 49*time.Hour + time.Minute,
		panel.Bytes(3), slog.LevelWarn, errors.New("oh"), func() panel.Cell { return 7 }, "x" + strings.Repeat("é", 1500),
	}
	s := serve(t, "", serviceOf("cells", provider{showing("cells", panel.Table{Columns: make([]string, len(row)), Rows: [][]panel.Cell{row}})}))
	ct.Equal(t, fmt.Sprint(s.view("cells")[0].Rows[0]), "[{integer -9223372036854775808} {integer 18446744073709551615} {float 0.1} {text NaN} "+
		"{text } {text yes} {text } {duration 2d 1h 1m} {bytes 3} {text WARN} {text oh} {integer 7} "+
		"{text x"+strings.Repeat("é", 999)+"… (1001 more bytes)}]")
}

func TestThePagesOfATableHoldEachFoundRowOnceAndInOrder(t *testing.T) {
	tables := make(chan panel.Table, 1)
	s := serve(t, "", serviceOf("numbers", provider{{Name: "numbers", View: func(*panel.Request) ([]panel.Section, error) {
		return []panel.Section{<-tables}, nil
	}}}))
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.OneOf(rapid.Int64(), rapid.Int64Range(1<<53-2, 1<<53+2))
		numbers := rapid.SliceOfN(number, rapid.IntRange(0, 160).Draw(t, "least"), 160).Draw(t, "numbers")
		find, sort := rapid.SampledFrom([]string{"", "9", "-", "none"}).Draw(t, "find"), rapid.IntRange(-2, 2).Draw(t, "sort")
		table := panel.Table{Title: "T", Columns: []string{"n"}}
		for _, n := range numbers {
			table.Rows = append(table.Rows, []panel.Cell{n})
			if n%2 == 0 {
				table.Rows[len(table.Rows)-1][0] = panel.Link{Text: strconv.FormatInt(n, 10)}
			}
		}
		want := slices.DeleteFunc(slices.Clone(numbers), func(n int64) bool { return !strings.Contains(strconv.FormatInt(n, 10), find) })
		if sort == 1 || sort == -1 {
			slices.Sort(want)
		}
		if sort == -1 {
			slices.Reverse(want)
		}
		var got []string
		for page := range 5 {
			choice, _ := json.Marshal(map[string]any{"T": map[string]any{"find": find, "sort": sort, "page": page}})
			tables <- table
			if shown := s.view("numbers?tables=" + url.QueryEscape(string(choice)))[0]; shown.Page == page {
				got = append(got, shown.column(0)...)
			}
		}
		ct.Equal(t, fmt.Sprint(got), fmt.Sprint(want))
	})
}

func TestChatterDoesNotPushWarningsOutOfTheLog(t *testing.T) {
	s := serve(t, `<services><service use="console" log="3"/></services>`)
	s.Logger().Error("the one that matters")
	for i := range 10 {
		s.Logger().Debug(strconv.Itoa(i))
	}
	log := s.view("status")[3]
	ct.Equal(t, fmt.Sprint(log.column(2)), "[9 8 7 the one that matters]")
	ct.Says(t, log.Note, "8 older lines")
}

func TestNoPanelShowsASecret(t *testing.T) {
	hook := core.Policy{Tag: "hook", Params: core.Params{core.String("key").Secret(), core.String("url")},
		New: func(*core.Build) (core.Delivery, error) { return core.Delivery{}, nil }}
	s := serve(t, withShop, hook)
	s.subscribe("s", `<subscribe><filter/><notification><hook key="hush" url="https://me:hush@hooks.example/"/></notification></subscribe>`)
	all := s.send("GET /console/api/tree?id=s", "").body
	for _, name := range []string{"status", "subscriptions", "components", "configuration", "stock"} {
		all += s.send("GET /console/api/panels/"+name, "").body
	}
	ct.Equal(t, strings.Count(all, "[secret "), 4)
	ct.Equal(t, strings.Contains(all, "hush"), false)
	ct.Equal(t, s.view("subscriptions?tables=" + url.QueryEscape(`{"In force":{"find":"hush"}}`))[0].Found, 0)
}

func TestComponentsAreListedAsSelectedOrNot(t *testing.T) {
	s := serve(t, "")
	lists := s.view("components")
	ct.Equal(t, slices.Contains(lists[0].column(0), "then"), true)
	ct.Equal(t, fmt.Sprint(lists[1].column(0)), "[or authenticate allow auth shop]")
	parameters := s.view("components?query=" + url.QueryEscape("kind=service&name=console"))[2]
	ct.Equal(t, fmt.Sprint(parameters.column(0), parameters.column(2)), "[history log] [5m 500]")
}

func TestABrokerWithoutAConfigurationHasTheOtherPanels(t *testing.T) {
	s := site{Service: servetest.Start(t, servetest.Plan().With(console.Service)), t: t}
	s.subscribe("all", servetest.All)
	ct.Equal(t, fmt.Sprint(s.view("subscriptions")[0].column(0)), "[all]")
	for _, line := range []string{"GET /console/api/panels/configuration", "POST /console/api/panels/configuration/save", "POST /console/api/check/configuration"} {
		ct.Says(t, s.send(line, "{}").body, "not started from a configuration")
	}
}
