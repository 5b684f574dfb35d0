package checkrun

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/jobsafety/jobsafety/domain/check"
)

// maxSchemaSize bounds a schema file.
const maxSchemaSize = 16 << 20

// psqlGuard matches the lines with which pg_dump protects psql. They are not SQL.
var psqlGuard = regexp.MustCompile(`(?m)^\\(?:un)?restrict \w+\r?$`)

// Load reads a check file and its schema. An error does not repeat the file's path.
func Load(path string) (Job, error) {
	text, err := readText(path, check.MaxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return Job{}, errors.New("there is no such file; jobsafety check --init writes one to start from")
	} else if err != nil {
		return Job{}, err
	}
	file, err := check.Parse([]byte(text), time.Now())
	if err != nil {
		return Job{}, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return Job{}, err
	}
	job := Job{File: file, Command: Shell{Command: file.Command, Dir: dir}}
	if file.Setup != "" {
		job.Setup = Shell{Command: file.Setup, Dir: dir}
	}
	if schema := file.Schema.Value; schema != "" {
		if !filepath.IsAbs(schema) {
			schema = filepath.Join(dir, schema)
		}
		if job.Schema, err = readText(schema, maxSchemaSize); err != nil {
			return Job{}, file.Schema.Mistake("schema", fmt.Errorf("%w; it must be the path of an SQL file, from the check file's folder", err))
		}
		job.Schema = psqlGuard.ReplaceAllString(job.Schema, "")
	}
	return job, nil
}

// readText reads UTF-8, or UTF-16 with a byte order mark.
func readText(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), limit+1))
	switch {
	case err != nil:
		return "", err
	case int64(len(text)) > limit:
		return "", fmt.Errorf("%s is larger than %d KiB", filepath.Base(path), limit>>10)
	case strings.ContainsRune(string(text), 0):
		return "", fmt.Errorf("%s is not a text file", filepath.Base(path))
	}
	return string(text), nil
}
