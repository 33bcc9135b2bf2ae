package sources_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

func TestSubscribingFromTheDirectory(t *testing.T) {
	rig := start(t, "")
	request(t, rig, files)
	for parameters, want := range map[string]string{
		``:                                   "plan docs song unknown bare",
		`object="root"`:                      "plan docs song",
		`object="docs"`:                      "plan docs",
		`object="8"`:                         "unknown",
		`type="Folder"`:                      "docs song",
		`object="docs" type="File"`:          "plan",
		`event="changed"`:                    "plan song",
		`object="docs" event="deleted"`:      "docs",
		`object="music" event="nonexistent"`: "",
	} {
		s := rig.Subscribe(`<source account="files" ` + parameters + `/>`)
		rig.Publish(`{"@id":"plan", "accountName":"files", "objectID":7, "eventName":"changed"}`)
		rig.Publish(`<event id="docs"><attribute name="eventName">deleted</attribute><accountName>files</accountName><objectID>docs</objectID></event>`)
		rig.Publish(`{"@id":"song", "accountName":"files", "objectID":"music", "eventName":"changed"}
			{"@id":"unknown", "accountName":"files", "objectID":"8"} {"@id":"bare", "accountName":"files"}
			{"@id":"foreign", "accountName":"doors", "objectID":"docs", "eventName":"changed"}`)
		ct.Equal(t, parameters+": "+ct.IDs(t, s), parameters+": "+want)
	}
}

func TestAnAccountIsMatchedAsItIsWritten(t *testing.T) {
	rig := start(t, "")
	s := rig.Subscribe(`<source account="7"/>`)
	rig.Publish(`{"@id":"int", "accountName":7} {"@id":"text", "accountName":"7"} {"@id":"float", "accountName":7.0}`)
	ct.Equal(t, ct.IDs(t, s), "int text")
}

func TestSubscriptionsAndListsFollowAChangingHierarchy(outer *testing.T) {
	ids := []string{"a", "b", "c", "d", "e"}
	rig := start(outer, "")
	watching := rig.Subscribe(`<source account="x" object="a"/>`)
	rapid.Check(outer, func(t *rapid.T) {
		request(t, rig, `<registerAccount accountName="x"/><unregisterAccount accountName="x"/>`)
		ct.Equal(t, rig.Metric("sources_bytes"), 0)
		request(t, rig, `<registerAccount accountName="x"/>`)
		model := parents{}
		for range 25 {
			verb := rapid.SampledFrom([]string{"new", "new", "move", "rename", "remove"}).Draw(t, "verb")
			id, other := rapid.SampledFrom(ids).Draw(t, "id"), rapid.SampledFrom(append(ids, "")).Draw(t, "other")
			command, allowed := model.apply(verb, id, other)
			ct.Equal(t, try(rig, command) == nil, allowed)
			ct.Equal(t, listed(request(t, rig, `<listObjects accountName="x"/>`), "objectId", "parentId"), strings.Join(model.below(""), " "))

			for _, id := range ids {
				rig.Publish(fmt.Sprintf(`{"@id":%q, "accountName":"x", "objectID":%q}`, id, id))
			}
			want := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !model.within(id, "a") })
			ct.Equal(t, ct.IDs(outer, watching), strings.Join(want, " "))
		}
	})
}

type parents map[string]string

func (p parents) within(id, top string) bool { return id == top || id != "" && p.within(p[id], top) }

func (p parents) below(parent string) (lines []string) {
	for _, id := range slices.Sorted(maps.Keys(p)) {
		if p[id] == parent {
			lines = append(append(lines, strings.TrimSuffix(id+"/"+parent, "/")), p.below(id)...)
		}
	}
	return lines
}

func (p parents) apply(verb, id, other string) (command string, allowed bool) {
	parent, exists := p[id]
	_, otherExists := p[other]
	object, before := fmt.Sprintf(`accountName="x" objectId=%q`, id), maps.Clone(p)
	switch verb {
	case "new":
		if allowed = (other == "" || otherExists) && (!exists || parent == other); allowed {
			p[id] = other
		}
		return fmt.Sprintf(`<newObject %s objectName="n" parentId=%q/>`, object, other), allowed
	case "move":
		if allowed = exists && (other == "" || otherExists) && !p.within(other, id); allowed {
			p[id] = other
		}
		return fmt.Sprintf(`<modifyObject %s newParentId=%q/>`, object, other), allowed
	case "rename":
		if allowed = exists && other != "" && (!otherExists || other == id); allowed {
			delete(p, id)
			p[other] = parent
			for child := range p {
				if p[child] == id {
					p[child] = other
				}
			}
		}
		return fmt.Sprintf(`<modifyObject %s newObjectId=%q/>`, object, other), allowed
	}
	maps.DeleteFunc(p, func(child, _ string) bool { return before.within(child, id) })
	return `<removeObject ` + object + `/>`, exists
}
