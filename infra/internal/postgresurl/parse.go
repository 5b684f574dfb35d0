// Package postgresurl parses the command's --database-url. Its errors never repeat a password, as pgx's may.
package postgresurl

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Parse reads the files that the URL names, and connects to nothing.
func Parse(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err == nil {
		return config, nil
	}
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("a file that the URL names cannot be read: %w", file)
	}
	if strings.Contains(err.Error(), "failed to configure TLS") {
		return nil, errors.New("sslmode is not one of disable, allow, prefer, require, verify-ca and verify-full, " +
			"or sslrootcert, sslcert and sslkey are not a certificate authority, a certificate and its key, in PEM")
	}
	return nil, errors.New("the URL is not of the form postgres://user:password@host:5432/database")
}
