package wasm

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

const (
	abiVersion   = 1
	mostDeclared = 1 << 20 // bytes
	mostParts    = 256     // components of a module, and parameters of a component
)

// declaration is what a module says of one of its components.
type declaration struct {
	core.Declaration
	number     uint32 // its place among the module's
	standalone bool
}

var (
	declaredKinds = map[string]core.Kind{
		"predicate": core.KindPredicate, "operator": core.KindOperator,
		"inputfilter": core.KindInputFilter, "outputfilter": core.KindOutputFilter,
	}
	paramMakers = map[string]func(name string) core.Param{
		"string": core.String, "int": core.Int, "float": core.Float, "bool": core.Bool,
		"duration": core.Duration, "size": core.Size, "value": core.Literal,
	}
	validName = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*$`)

	paramPart = core.Part("param",
		core.String("name").Required(), core.String("doc"), core.String("default"), core.String("choice").Repeated(),
		core.Choice("type", "string", "int", "float", "bool", "duration", "size", "value", "choice").Default("string"),
		core.Bool("required"), core.Bool("repeated"), core.Bool("positive"), core.Bool("secret"),
	).Repeated()
	commonParams = core.Params{core.String("name").Required(), core.String("doc"), core.String("example"), paramPart}
	moduleParams = core.Params{
		core.Int("abi").Required(),
		componentPart("predicate", core.Bool("standalone")),
		componentPart("operator", core.Int("min").Default("1").Positive(), core.Int("max").Positive()),
		componentPart("inputFilter"), componentPart("outputFilter"),
	}
)

func componentPart(kind string, own ...core.Param) core.Param {
	return core.Part(kind, slices.Concat(commonParams, own)...).Repeated()
}

// readDeclarations reads the document that a module gave to "declare". Its problems have no place, since
// the document is in no file.
func readDeclarations(document []byte) ([]declaration, error) {
	declarations, err := parseDeclarations(document)
	var problems []error
	for _, problem := range core.Problems(err) {
		problems = append(problems, core.Errorf(problem.Code, "in its declarations, %s", problem.Message))
	}
	if err == nil && len(declarations) == 0 {
		problems = append(problems, errors.New("it declares no components (in Go, call guest.Declare from init, because main never runs)"))
	}
	return declarations, errors.Join(problems...)
}

func parseDeclarations(document []byte) (declarations []declaration, err error) {
	if len(document) == 0 {
		return nil, nil
	}
	root, err := parser.Document("", document, core.DefaultLimits())
	if err != nil {
		return nil, err
	}
	if crowded := func(e *core.Element) bool { return len(e.Children) > mostParts }; crowded(root) || slices.ContainsFunc(root.Children, crowded) {
		return nil, core.Errorf(core.CodeTooLarge, "there are more than %d components, or parameters of one", mostParts)
	}
	args, err := moduleParams.Bind(root, core.Arity{})
	if abi := args.Int("abi"); abi != abiVersion && abi != 0 {
		return nil, core.Errorf(core.CodeBadValue, "it asks for version %d of the interface, and this service has version %d", abi, abiVersion)
	} else if err != nil {
		return nil, err
	}
	for i, part := range args.Parts("predicate", "operator", "inputFilter", "outputFilter") {
		d, problem := readDeclaration(part)
		if slices.ContainsFunc(declarations, func(other declaration) bool { return strings.EqualFold(other.Name, d.Name) }) {
			problem = errors.Join(problem, part.Errorf("", "two components are named %s", core.Quote(d.Name)))
		}
		d.number = uint32(i)
		declarations, err = append(declarations, d), errors.Join(err, problem)
	}
	return declarations, err
}

func readDeclaration(a *core.Args) (d declaration, err error) {
	d.Kind = declaredKinds[strings.ToLower(a.Element().Name)]
	d.Name, d.Doc, d.Example = a.String("name"), plainText(a.String("doc")), a.String("example")
	switch err = checkName(a); d.Kind {
	case core.KindPredicate:
		d.standalone = a.Bool("standalone")
	case core.KindOperator:
		if d.Children = (core.Arity{Min: a.Int("min"), Max: core.Unbounded}); a.Has("max") {
			d.Children.Max = a.Int("max")
		}
		if d.Children.Max < d.Children.Min {
			err = errors.Join(err, a.Errorf("", "%s has a max below its min", core.Quote(d.Name)))
		}
	}
	for _, part := range a.Parts("param") {
		if err = errors.Join(err, checkName(part)); declares(d.Params, part.String("name")) {
			err = errors.Join(err, a.Errorf("", "%s has the parameter %s twice", core.Quote(d.Name), core.Quote(part.String("name"))))
		}
		param := readParam(part)
		if !param.Spec().Required { // a bad default would otherwise be blamed on each subscriber
			_, problem := core.Params{param}.Bind(core.NewElement(d.Name), core.Arity{})
			err = errors.Join(err, problem)
		}
		d.Params = append(d.Params, param)
	}
	return d, err
}

func checkName(a *core.Args) error {
	if name := a.String("name"); !validName.MatchString(name) {
		return a.Errorf("name", "%s cannot be a name in XML", core.Quote(name))
	}
	return nil
}

func readParam(a *core.Args) core.Param {
	p := core.Choice(a.String("name"), a.Strings("choice")...)
	if maker := paramMakers[a.String("type")]; maker != nil {
		p = maker(a.String("name"))
	}
	for flag, set := range map[string]func(core.Param) core.Param{
		"required": core.Param.Required, "repeated": core.Param.Repeated, "positive": core.Param.Positive, "secret": core.Param.Secret,
	} {
		if a.Bool(flag) {
			p = set(p)
		}
	}
	return p.Doc(plainText(a.String("doc"))).Default(a.String("default"))
}

func declares(params core.Params, name string) bool {
	return slices.ContainsFunc(params, func(p core.Param) bool { return strings.EqualFold(p.Spec().Name, name) })
}
