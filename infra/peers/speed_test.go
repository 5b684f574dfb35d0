package peers

import (
	"fmt"
	"strings"
	"testing"
	"text/tabwriter"
)

// maxConnections is the size of a pool, as far as the workers can use it. Five of them fit PostgreSQL's default limit.
const maxConnections = 18

// race interleaves the contenders, and fails unless every job of each updated its row once.
func race(tb testing.TB, servers servers, contenders []contender, workers, rounds, n int) map[string]results {
	var rigs []*rig
	var heats []heat
	for _, c := range contenders {
		r := newRig(tb, servers, min(workers+4, maxConnections), workers) // a queue needs connections beside its workers'
		rigs, heats = append(rigs, r), append(heats, c.enter(r, workers))
	}
	byName := map[string]results{}
	for i, results := range interleave(heats, rounds, n) {
		if got, want := rigs[i].updates(), (1+rounds)*n; got != want {
			tb.Fatalf("%s made %d updates in %d jobs", contenders[i].name, got, want)
		}
		byName[contenders[i].name] = results
	}
	return byName
}

// Round trips, unlike times, are the same on every machine.
func TestRoundTripsOfAJob(t *testing.T) {
	all := race(t, startServers(t), contenders, 1, 1, 50)
	for name, want := range map[string]float64{"bare": 3, "redsync": 5, "jobsafety": 6, "jobsafety-batch": 5} {
		if got := all[name].trips(); got < want || got >= want+0.5 { // a pool pings a connection that was idle
			t.Errorf("%s takes %.2f round trips, want %.0f", name, got, want)
		}
	}
}

func BenchmarkBesideThePeers(b *testing.B) {
	for _, workers := range []int{1, 8, 64} {
		b.Run(fmt.Sprintf("workers=%d", workers), func(b *testing.B) {
			all := race(b, startServers(b), contenders, workers, 7, min(500+workers*125, 2000))
			rows := [][]string{{"", "a second", "p50 ms", "p99 ms", "round trips", "allocations", "× redsync", "× DBOS"}}
			for _, c := range contenders {
				rs := all[c.name]
				rows = append(rows, strings.Fields(fmt.Sprintf("%s %.0f %.2f %.2f %.1f %.0f %.2f %.2f", c.name, rs.rate(),
					rs.milliseconds(0.5), rs.milliseconds(0.99), rs.trips(), rs.allocations(), rs.speedOver(all["redsync"]), rs.speedOver(all["dbos"]))))
			}
			printTable(b, rows)
		})
	}
}

func printTable(b *testing.B, rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t")+"\t")
	}
	check(b, table.Flush())
	fmt.Print("\n", text.String()) // go test would cut a log short
	b.ReportMetric(0, "ns/op")
}
