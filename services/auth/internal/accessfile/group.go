package accessfile

import (
	"errors"

	"github.com/espalier-pubsub/espalier/core"
)

// Group is one line of a group file. Several may have the same name.
type Group struct {
	Name    string
	Members []string
	At      core.Position
}

// ReadGroups reads lines of group:::user,user. It ignores what stands between the colons.
func ReadGroups(path string, content []byte) (groups []Group, err error) {
	err = eachEntry(path, content, func(entry string, at core.Position) error {
		fields := splitTrimmed(entry, ":", 5)
		if len(fields) != 4 {
			return errors.New("an entry of group is a name, three colons, and users with commas between them")
		}
		members, err := splitNames(fields[3], false)
		groups = append(groups, Group{fields[0], members, at})
		return errors.Join(CheckName(fields[0]), err)
	})
	return groups, err
}
