package discovery

import "github.com/espalier-pubsub/espalier/services/console/panel"

// Panels adds the name, and where it is announced, to the console's status page.
func (s *Announcer) Panels() []panel.Panel {
	return []panel.Panel{{Name: panel.Status, View: func(*panel.Request) ([]panel.Section, error) {
		name, role := s.Identity()
		on, fault := s.status()
		where := panel.Figure{Label: "Announced on", Value: on.String()}
		if fault != nil {
			where = panel.Figure{Label: "Not announced", Value: fault.Error()}
		}
		return []panel.Section{panel.Figures{Title: "Discovery", Items: []panel.Figure{
			{Label: "URL", Value: panel.Code("name://" + name)}, {Label: "Role", Value: role}, where,
		}}}, nil
	}}}
}
