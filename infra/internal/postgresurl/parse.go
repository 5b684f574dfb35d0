// Package postgresurl parses the command's --database-url. Its errors never repeat a password, as pgx's may.
package postgresurl

import (
	"errors"
	"fmt"
	"io/fs"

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
	return nil, errors.New("the URL is not of the form postgres://user:password@host:5432/database, or an option has a bad value; " +
		"sslrootcert, sslcert and sslkey must be a certificate authority, a certificate and its key, in PEM")
}
