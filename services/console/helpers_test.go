package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
	"github.com/espalier-pubsub/espalier/services/allow"
	"github.com/espalier-pubsub/espalier/services/auth"
	"github.com/espalier-pubsub/espalier/services/console"
	"github.com/espalier-pubsub/espalier/services/console/panel"
)

// markup would load an image and set a variable, if any page took it for HTML.
const markup = `<img src=x onerror="window.injected=1">`

// shop is an outsider's service with a panel of each sort.
type shop struct {
	password string
	sales    *core.Counter

	mu      sync.Mutex
	stock   map[string]int64
	options panel.Values
}

var shopService = core.Service{Name: "shop", Params: core.Params{core.String("password").Secret(), core.Int("tills")}, New: func(s *core.Setup) (any, error) {
	shop := &shop{
		password: s.String("password"), sales: s.Counter("sales_total", "Sales."), options: panel.Values{"name": "corner", "pin": "hush"},
		stock: map[string]int64{markup: 9007199254740993, "pears": 9007199254740992},
	}
	for i := range 120 {
		shop.stock[fmt.Sprintf("seed %03d", i)] = int64(i)
	}
	return shop, nil
}}

func (s *shop) Panels() []panel.Panel {
	return []panel.Panel{
		{Name: "stock", Title: "Stock", Group: "Shop", Doc: markup, View: s.view, Actions: []panel.Action{
			{Name: "discard", Label: "Discard", Confirm: "Throw it away?", Params: core.Params{core.String("item").Required()}, Do: s.discard},
			{Name: "configure", Label: "Apply", Do: s.configure, Params: core.Params{
				core.String("name").Required().Doc("What the shop is called."), core.Int("mostItems").Default("200").Positive(),
				core.Bool("open").Default("true"), core.Choice("till", "cash", "card").Default("card"),
				core.String("pin").Secret(), core.String("suppliers").Repeated(),
			}},
		}},
		{Name: panel.Status, View: func(*panel.Request) ([]panel.Section, error) {
			return []panel.Section{panel.Figures{Title: "Shop", Items: []panel.Figure{{Label: "State", Value: panel.Badge{Text: "open", Tone: panel.Good}}}}}, nil
		}},
		{Name: "window", Title: "Window", Group: "Shop", Files: fstest.MapFS{
			"panel.css": {Data: []byte(`#display { color: rgb(1, 2, 3); }`)},
			"panel.js": {Data: []byte(`import {h} from '../../lib/dom.js';
				export function mount(root, page) {
					root.append(h('p', {id: 'display'}, page.query.get('item')));
					page.signal.addEventListener('abort', () => { window.left = true; });
				}`)},
		}},
	}
}

func (s *shop) view(*panel.Request) ([]panel.Section, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	table := panel.Table{Title: "Items", Columns: []string{"Item", "Count", ""}}
	for _, item := range slices.Sorted(maps.Keys(s.stock)) {
		table.Rows = append(table.Rows, []panel.Cell{
			panel.Link{Text: item, Panel: "window", Query: map[string]string{"item": item}}, s.stock[item],
			panel.Button{Action: "discard", Values: panel.Values{"item": item}},
		})
	}
	return []panel.Section{
		panel.Form{Title: "Options", Action: "configure", Values: s.options},
		panel.Chart{Title: "Sales", Series: []panel.Series{{Label: "Sales", Component: "shop", Metric: "sales_total"}}},
		table,
	}, nil
}

func (s *shop) discard(_ *panel.Request, args *core.Args) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.stock, args.String("item"))
	return "Discarded " + args.String("item"), nil
}

func (s *shop) configure(_ *panel.Request, args *core.Args) (string, error) {
	if args.String("name") == "taken" {
		return "", args.Errorf("name", "another shop has that name")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options = panel.Values{"name": strings.ToUpper(args.String("name"))}
	return fmt.Sprintf("%d %t %s %q", args.Int("mostItems"), args.Bool("open"), args.String("till"), args.Strings("suppliers")), nil
}

func (s *shop) has(item string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, has := s.stock[item]
	return has
}

// provider is a service of these panels alone.
type provider []panel.Panel

func (p provider) Panels() []panel.Panel { return p }

func serviceOf(name string, value any) core.Service {
	return core.Service{Name: name, New: func(*core.Setup) (any, error) { return value, nil }}
}

// site is a running service with the console.
type site struct {
	servetest.Service
	running *config.Running
	saved   string
	t       *testing.T
}

const withShop = `<services><service use="shop" password="hush" tills="1"/></services>`

func serve(t *testing.T, body string, more ...core.Component) site {
	return serveSaving(t, filepath.Join(t.TempDir(), "config.saved"), body, more...)
}

func serveSaving(t *testing.T, saved, body string, more ...core.Component) site {
	t.Helper()
	essentials := core.Pack{Name: "essentials", Members: append(more, console.Service, topic.Topic, correlation.Then, correlation.Repeat, correlation.Not)}
	running, err := config.Start(t.Context(), ct.File, ct.Document(`<listen address="127.0.0.1:0"/><pack use="essentials"/>`+body),
		ct.Registry(t, essentials, httpapi.Listen, allow.Allow, auth.Service, shopService, correlation.Or),
		config.Options{Logger: slog.New(slog.DiscardHandler), Saved: saved})
	ct.Must(t, err)
	return site{servetest.Of(t, running.Broker()), running, saved, t}
}

func (s site) shop() *shop {
	found, _ := core.Find[*shop](s.Broker)
	return found
}

func (s site) subscribe(name, text string) *core.Subscription {
	s.t.Helper()
	source, err := parser.Subscription("", []byte(text), core.Limits{})
	ct.Must(s.t, err)
	source.Name = name
	subscription, err := s.Session(core.Client{}).Subscribe(s.t.Context(), source)
	ct.Must(s.t, err)
	return subscription
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send makes a request such as "GET /console", with headers as name, value, name, value.
func (s site) send(line, body string, headers ...string) reply {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, strings.NewReader(body))
	ct.Must(s.t, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(request)
	ct.Must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	ct.Must(s.t, err)
	return reply{response.StatusCode, response.Header, string(text)}
}

type cell struct{ Kind, Text string }

type section struct {
	Kind, Title, Body, Note string
	Rows                    [][]cell
	Total, Found, Page      int
}

func (s site) view(path string) []section {
	s.t.Helper()
	r := s.send("GET /console/api/panels/"+path, "")
	var view struct{ Sections []section }
	if err := json.Unmarshal([]byte(r.body), &view); err != nil || r.status != http.StatusOK {
		s.t.Fatalf("%d %s", r.status, r.body)
	}
	return view.Sections
}

func (s section) column(i int) (texts []string) {
	for _, row := range s.Rows {
		texts = append(texts, row[i].Text)
	}
	return texts
}
