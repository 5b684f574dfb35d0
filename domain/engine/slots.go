package engine

import (
	"cmp"
	"maps"
	"slices"
)

// slots counts a replica's executions, and shares the free slots out among its jobs.
type slots struct {
	limit int
	jobs  int // that the replica has
	used  int
	lanes map[Lane]int
	byJob map[string]int
}

func newSlots(limit, jobs int) *slots {
	return &slots{limit: limit, jobs: jobs, lanes: map[Lane]int{}, byJob: map[string]int{}}
}

// add counts an execution that begins, with 1, or one that has ended, with -1.
func (s *slots) add(lane Lane, n int) {
	s.used += n
	if s.lanes[lane] += n; s.lanes[lane] == 0 {
		delete(s.lanes, lane)
	}
	if s.byJob[lane.Job] += n; s.byJob[lane.Job] == 0 {
		delete(s.byJob, lane.Job)
	}
}

func (s *slots) busy() []Lane { return slices.Collect(maps.Keys(s.lanes)) }

// share gives each free slot to the due line whose job has the fewest, and among those to the one
// that has been due longest. While some job has none, the last slot is kept for such a job.
func (s *slots) share(lines []Line) map[string]int {
	due := slices.DeleteFunc(slices.Clone(lines), func(l Line) bool { return l.DueIn > 0 })
	shares, counts := map[string]int{}, maps.Clone(s.byJob)
	for free := s.limit - s.used; free > 0; free-- {
		withSlots := len(counts)
		if counts[""] > 0 { // each entry of the shared line is another job
			withSlots += counts[""] - 1
		}
		due = slices.DeleteFunc(due, func(l Line) bool {
			return l.OneLane && counts[l.Job] > 0 || free == 1 && l.Job != "" && counts[l.Job] > 0 && withSlots < s.jobs
		})
		if len(due) == 0 {
			break
		}
		next := slices.MinFunc(due, func(a, b Line) int {
			return cmp.Or(cmp.Compare(counts[a.Job], counts[b.Job]), cmp.Compare(a.DueIn, b.DueIn))
		})
		shares[next.Name]++
		counts[next.Job]++
	}
	return shares
}
