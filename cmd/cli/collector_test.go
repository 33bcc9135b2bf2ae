package cli

import "testing"

func TestASmallHeapGrowsToAboutTheFloorAndALargeOneDoubles(t *testing.T) {
	for live := uint64(0); live < 4*heapFloor; live += 1 << 18 {
		percent := uint64(percentFor(live))
		goal := max(live+live*percent/100, goHeapFloor*percent/100)
		if live >= heapFloor/2 && percent != 100 || live < heapFloor/2 && (goal > heapFloor || goal < heapFloor/2) {
			t.Errorf("with %d bytes live, %d percent make the goal %d", live, percent, goal)
		}
	}
}
