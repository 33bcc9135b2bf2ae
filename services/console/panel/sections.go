package panel

// Section is a [Figures], [Chart], [Table], [Form] or [Text]. Its title tells it from the page's others
// between one refresh and the next.
type Section interface{ isSection() }

// Figures is a row of labelled values, with buttons beside its title.
type Figures struct {
	Title   string
	Items   []Figure
	Buttons []Button
}

// Figure is one value of [Figures].
type Figure struct {
	Label string
	Value Cell
}

// Chart plots the recent past of metrics, with the present, mean and highest value of each.
type Chart struct {
	Title  string
	Series []Series
}

// Series names a [core.Metric]. A counter is plotted as its rate a second, a gauge as it is, and the uses of
// one component as their sum. A name that ends in _bytes or _bytes_total is shown as a size.
type Series struct {
	Label     string
	Component string // empty for the broker's own
	Metric    string
}

// Table may have any number of rows, of which the browser gets one page. A row's first cell tells it from
// the others.
type Table struct {
	Title   string
	Columns []string // the heading of a column of buttons is best left empty
	Rows    [][]Cell
	Empty   string // what to say when there are no rows
	Note    string // a sentence below the table
}

// Form has a field for each parameter of an action. A refresh leaves alone what the user has typed.
type Form struct {
	Title  string
	Action string
	Values Values // what the fields hold at first, if not their defaults; that of a secret is never sent
}

// Text is a paragraph, a block of code, or both.
type Text struct {
	Title, Body, Code string
}

func (Figures) isSection() {}
func (Chart) isSection()   {}
func (Table) isSection()   {}
func (Form) isSection()    {}
func (Text) isSection()    {}

// Cell is a value in a [Table] or a [Figure]: nil, a string, a bool, an integer (shown exactly), a float, a
// time.Time, a time.Duration, [Bytes], [Code], a [Badge], a [Link], a [Button] or a []Button. Anything else is
// shown as fmt.Sprint writes it. A func() Cell is called only if its value is shown, searched or sorted by.
type Cell = any

// Bytes is a size.
type Bytes int64

// Code is text in a fixed-width font.
type Code string

// Badge is a state in a word or two.
type Badge struct {
	Text string
	Tone Tone
}

// Tone is the colour of a [Badge].
type Tone string

// The tones.
const (
	Neutral Tone = ""
	Good    Tone = "good"
	Warning Tone = "warning"
	Bad     Tone = "bad"
)

// Link leads to a panel, whose view finds the query in [Request.Query].
type Link struct {
	Text, Panel string
	Query       map[string]string
}

// Button does one of the panel's actions with these values.
type Button struct {
	Action string
	Values Values
}
