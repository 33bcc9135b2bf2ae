package accessfile

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// Method is what a rule is about.
type Method string

// The methods of the KnowNow Event Router, and those for what it did not have.
const (
	Get    Method = "GET"
	Post   Method = "POST"
	Notify Method = "notify"
	Route  Method = "route"
	Topic  Method = "topic"

	Consume    Method = "consume"
	Protocol   Method = "protocol"
	Administer Method = "administer"
)

// ActionPrefix makes a method of an action that some component defines, as in action:register. Without it a
// misspelt method would pass for one, and its rule would protect nothing.
const ActionPrefix = "action:"

var methods = []string{string(Get), string(Post), string(Notify), string(Route), string(Topic), string(Consume), string(Protocol), string(Administer)}

// Rule is one line of a perms file.
type Rule struct {
	Deny     bool
	OfGroups bool // Names are those of groups, not users
	Inherit  bool // it also holds below URL
	Method   Method
	URL      string // decoded and clean
	Names    []string
	At       core.Position
}

// ReadPerms reads lines such as "allowuser inherit notify /kn/prices ada".
func ReadPerms(path string, content []byte) (rules []Rule, err error) {
	err = eachEntry(path, content, func(entry string, at core.Position) error {
		rule, err := readRule(strings.Fields(entry))
		rule.At = at
		rules = append(rules, rule)
		return err
	})
	return rules, err
}

var commands = []string{"allowuser", "allowgroup", "denyuser", "denygroup"}

func readRule(words []string) (rule Rule, err error) {
	command, words := strings.ToLower(words[0]), words[1:]
	if command == "dengroup" { // as the Event Router's manual once spells it
		command = "denygroup"
	}
	if !slices.Contains(commands, command) {
		return rule, fmt.Errorf("a rule begins with one of %s", strings.Join(commands, ", "))
	}
	rule = Rule{Deny: strings.HasPrefix(command, "deny"), OfGroups: strings.HasSuffix(command, "group"), Inherit: true}
	if len(words) > 0 && (strings.EqualFold(words[0], "inherit") || strings.EqualFold(words[0], "noinherit")) {
		rule.Inherit, words = strings.EqualFold(words[0], "inherit"), words[1:]
	}
	if len(words) != 3 {
		return rule, fmt.Errorf("%s takes inherit or noinherit, a method, a URL and a name, none with a space in it", command)
	}
	if rule.Method, err = readMethod(words[0]); err != nil {
		return rule, err
	}
	if rule.URL, err = readURL(words[1]); err != nil {
		return rule, err
	}
	if rule.Names, err = splitNames(words[2], true); err == nil && len(rule.Names) == 0 {
		err = errors.New("the rule names nobody")
	}
	return rule, err
}

func readMethod(word string) (Method, error) {
	for _, method := range methods {
		if strings.EqualFold(word, method) {
			return Method(method), nil
		}
	}
	if lower := strings.ToLower(word); strings.HasPrefix(lower, ActionPrefix) && lower != ActionPrefix {
		return Method(lower), nil
	}
	return "", fmt.Errorf("the method %s is not one of %s or %sNAME", core.Quote(word), strings.Join(methods, ", "), ActionPrefix)
}

func readURL(word string) (string, error) {
	decoded, err := url.PathUnescape(word)
	switch {
	case !strings.HasPrefix(word, "/"):
		return "", fmt.Errorf("the URL %s is not a path that begins with /", core.Quote(word))
	case strings.Contains(word, "*"):
		return "", fmt.Errorf("the URL %s has a *, and there are no wildcards: inherit covers what is below a URL, and %%2A is a star", core.Quote(word))
	case strings.Contains(word, `\`):
		return "", fmt.Errorf("the URL %s has a backslash; / parts its segments, and %%5C is a backslash", core.Quote(word))
	case err != nil:
		return "", fmt.Errorf("the URL %s has a %% that escapes nothing; write it as %%25", core.Quote(word))
	}
	return path.Clean(decoded), nil
}
