package localserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
)

func startRedis(ctx context.Context, space *workspace, report progress) (*Process, error) {
	found, err := finder{redis, account{}, report}.find(ctx, space)
	if err != nil {
		return nil, err
	}
	// The snapshot format changes between minor versions, and an older server
	// refuses to start on a newer one.
	dir := space.file(redis, fmt.Sprintf("-%d.%d", found.major, found.minor))
	socket := filepath.Join(space.temp, "redis", "redis.sock")
	for _, private := range []string{dir, filepath.Dir(socket)} {
		if err := os.MkdirAll(private, 0o700); err != nil {
			return nil, err
		}
	}
	report.printf("Starting Redis %s from %s", found.version(), found.Bin)
	p := &Process{
		product: redis, space: space, url: "unix://" + socket,
		ping: func(ctx context.Context, url string) error {
			conn, err := new(net.Dialer).DialContext(ctx, "unix", socket) // first, because go-redis logs each failed dial
			if err != nil {
				return err
			}
			return errors.Join(conn.Close(), pingRedis(ctx, url))
		},
		launch: func(start func(*exec.Cmd) error) error {
			cmd := found.command(redis.server, "--port", "0", "--unixsocket", socket, "--unixsocketperm", "700")
			cmd.Dir = dir
			return start(cmd)
		},
	}
	return p, p.Start(ctx)
}
