package main

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/jobs/jobsconsole"
)

const consolePath = "/admin/jobs"

// serve is the service's own server, with its metrics and the console. It prints the console's URL.
func serve(ctx context.Context, pool *pgxpool.Pool, rdb *redis.Client) error {
	console, err := jobsconsole.New(pool, rdb, jobsconsole.Options{Prefix: consolePath, Identify: identify})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.Handler())
	mux.Handle(consolePath+"/", requireLogin(console))

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *listen)
	if err != nil {
		return err
	}
	fmt.Printf("http://%s%s/\n", listener.Addr(), consolePath)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// identify stands for the service's own login. A real one would read its session here.
func identify(r *http.Request) (string, jobsconsole.Role) {
	name, password, _ := r.BasicAuth()
	is := func(variable string) bool { // an unset variable matches nobody, since it has no colon
		return subtle.ConstantTimeCompare([]byte(name+":"+password), []byte(os.Getenv(variable))) == 1
	}
	switch {
	case is("CONSOLE_OPERATOR"):
		return name, jobsconsole.Operator
	case is("CONSOLE_VIEWER"):
		return name, jobsconsole.Viewer
	}
	return "", jobsconsole.Nobody
}

// requireLogin asks a stranger to sign in, where the console by itself would only refuse.
func requireLogin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, role := identify(r); role == jobsconsole.Nobody {
			w.Header().Set("WWW-Authenticate", `Basic realm="invoicing", charset="UTF-8"`)
			http.Error(w, "Sign in with the name and password in CONSOLE_OPERATOR or CONSOLE_VIEWER.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
