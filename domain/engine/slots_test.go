package engine

import (
	"maps"
	"testing"
	"time"
)

func TestSlotsAreShared(t *testing.T) {
	big, other := Line{Name: "big", Job: "big", DueIn: -time.Hour}, Line{Name: "other", Job: "other", DueIn: -time.Second}
	for name, c := range map[string]struct {
		jobs    int
		running []Lane
		lines   []Line
		want    map[string]int
	}{
		"a lone job gets all":                     {1, nil, []Line{big}, map[string]int{"big": 4}},
		"the last is kept for an idle job":        {2, nil, []Line{big}, map[string]int{"big": 3}},
		"two that are due get half each":          {2, nil, []Line{big, other}, map[string]int{"big": 2, "other": 2}},
		"the one with fewer goes first":           {2, []Lane{{"big", "a"}, {"big", "b"}}, []Line{big, other}, map[string]int{"other": 2}},
		"the shared line may have the last":       {9, []Lane{{"big", "a"}, {"big", "b"}, {"big", "c"}}, []Line{big, {}}, map[string]int{"": 1}},
		"a lane's requests go one by one":         {1, nil, []Line{{Name: "big/requests", Job: "big", OneLane: true}}, map[string]int{"big/requests": 1}},
		"a line that is not due gets none at all": {1, nil, []Line{{DueIn: time.Second}}, map[string]int{}},
	} {
		s := newSlots(4, c.jobs)
		for _, lane := range c.running {
			s.add(lane, 1)
		}
		if got := s.share(c.lines); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
