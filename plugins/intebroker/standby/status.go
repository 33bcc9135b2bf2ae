package standby

import (
	"encoding/xml"
	"fmt"
	"math"
	"time"
)

// Status is what a server answers at [StatusPath].
type Status struct {
	XMLName xml.Name `json:"-" xml:"server"`

	Role string `json:"role" xml:"role,attr"`
	Node string `json:"node" xml:"node,attr"`

	// These are empty on a standby that has no copy yet.
	Lineage string `json:"lineage" xml:"lineage,attr"` // is the same for a master, its standbys and their successors
	Term    int64  `json:"term" xml:"term,attr"`       // grows with each promotion
	Epoch   string `json:"epoch" xml:"epoch,attr"`     // of the master's store

	Master   *Link  `json:"master,omitzero" xml:"master"`    // on a standby
	Standbys []Link `json:"standbys,omitzero" xml:"standby"` // on a master
}

// Link describes the other end, and how far the standby's copy is behind.
type Link struct {
	Address string `json:"address" xml:"address,attr"` // empty if a standby has yet to find its master
	State   string `json:"state" xml:"state,attr"`     // "seeking", "copying" or "following"
	Behind  int64  `json:"behind" xml:"behind,attr"`   // commits that the copy lacked when that was last compared
	// Lag is in seconds: the copy has all that the master had stored so long ago. It is nil while that is unknown.
	Lag   *float64 `json:"lag,omitzero" xml:"lag,attr,omitempty"`
	Fault string   `json:"fault,omitzero" xml:"fault,attr,omitempty"` // why a standby is seeking
}

const (
	stateSeeking   = "seeking"
	stateCopying   = "copying"
	stateFollowing = "following"
)

// DescribeLag returns the lag for people.
func (l Link) DescribeLag() string {
	if l.Lag == nil {
		return "unknown"
	}
	return fmt.Sprintf("%.1fs", *l.Lag)
}

func (l Link) lagOrInfinity() float64 {
	if l.Lag == nil {
		return math.Inf(1)
	}
	return *l.Lag
}

func lagSince(complete time.Time) *float64 {
	if complete.IsZero() {
		return nil
	}
	return new(time.Since(complete).Round(time.Millisecond).Seconds())
}

func (s Status) lineage() lineage { return lineage{s.Lineage, s.Term, s.Epoch} }

func (l lineage) status(role, node string) Status {
	return Status{Role: role, Node: node, Lineage: l.ID, Term: l.Term, Epoch: l.Epoch}
}

// The gauges that both roles have.
const (
	lagGauge, lagHelp       = "standby_lag_seconds", "The standby has all that the master had stored so long ago. It is infinite while that is unknown."
	behindGauge, behindHelp = "standby_behind_commits", "Commits that the standby lacked when that was last compared."
	linksGauge, linksHelp   = "standby_following", "On a master, the standbys that follow it. On a standby, 1 while it follows."
)
