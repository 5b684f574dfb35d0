package jobsconsole_test

import (
	"log"
	"net/http"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/jobs/jobsconsole"
)

func ExampleNew() {
	var ( // the service's own
		pool    *pgxpool.Pool
		rdb     *redis.Client
		mux     *http.ServeMux
		session func(*http.Request) (email string, onCall bool)
	)
	console, err := jobsconsole.New(pool, rdb, jobsconsole.Options{
		Prefix: "/admin/jobs",
		Identify: func(r *http.Request) (string, jobsconsole.Role) {
			if email, onCall := session(r); onCall {
				return email, jobsconsole.Operator
			}
			return "", jobsconsole.Nobody
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	mux.Handle("/admin/jobs/", console)
}
