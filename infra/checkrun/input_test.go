package checkrun

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestCommandsThatCannotBeChecked(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ file, command, want string }{
		"fails":   {"", "echo no such module >&2; exit 3", "exit status 3…no such module"},
		"hangs":   {"timeout: 200ms", "echo scheduler started; echo $$ >pid; exec sleep 600", "did not exit within 200ms…one-shot entry"},
		"forks":   {"", "sleep 600 & echo $! >pid", "left processes running"},
		"floods":  {"", "echo $$ >pid; exec yes", "floods its output"},
		"ignores": {"", "true", "sent no request through the proxies"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			report := must(run(t, jobOf(t, total+c.file, tables, Shell{c.command, dir}), ""))(t)
			expect(t, outcome(report), "INCONCLUSIVE…"+c.want)
			if text, _ := os.ReadFile(filepath.Join(dir, "pid")); len(text) > 0 {
				if pid := must(strconv.Atoi(strings.TrimSpace(string(text))))(t); !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
					t.Errorf("process %d is left", pid)
				}
			}
		})
	}
}

func TestAWorkerGetsNoneOfTheCallersSecrets(t *testing.T) {
	t.Setenv("STRIPE_KEY", "sk_live")
	t.Setenv("DATABASE_URL", "postgres://production")
	t.Setenv("LC_TIME", "C")
	file := total + "ticks: [a b, c]\nenv:\n  API: $PROVIDER_URL/v1\n  KEY: ${STRIPE_KEY}"
	got := outcome(must(run(t, jobOf(t, file, tables, Shell{"env | grep -v ^PATH=; exit 1", t.TempDir()}), ""))(t))
	expect(t, got, "JOBSAFETY_TICK=a b…API=http://127.0.0.1:…KEY=${STRIPE_KEY}…LC_TIME=C…JDBC_URL=jdbc:postgresql://127.0.0.1:…PGDATABASE=job…REDIS_URL=redis://127.0.0.1:")
	if strings.Contains(got, "sk_live") || strings.Contains(got, "production") {
		t.Error(got)
	}
}

func TestMistakesThatOnlyAServerCanSee(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, schema, want string }{
		{total, "CREATE TABLE a (n int);\n\nCREATE TABEL b;", `line 2: schema: schema.sql, line 3: syntax error at or near "TABEL"`},
		{total, "CREATE TABLE a (n int);\nCOPY a (n) FROM stdin;\n1\n\\.\n", "line 2: schema:…setup: psql"},
		{total, "BEGIN; CREATE TABLE a (n int);", "BEGIN without a COMMIT"},
		{"observe:\n- SELECT total FROM summary\n- SELECT * FROM nowhere", tables, `line 5: observe: relation "nowhere" does not exist`},
		{"observe: DELETE FROM summary", tables, "line 3: observe:…only reads"},
		{"observe: SELECT repeat('x', 1000000) FROM generate_series(1, 20)", tables, "larger than 16 MiB"},
		{total + "expire: UPDATE lease SET nothing = 1", tables, `line 4: expire: column "nothing"`},
	} {
		if _, err := run(t, jobOf(t, c.file, c.schema, script(addOnce)), ""); err == nil {
			t.Errorf("no error for %q", c.want)
		} else {
			expect(t, err.Error(), c.want)
		}
	}
	job := jobOf(t, total, "", script(addOnce))
	job.Setup = Shell{"echo migration 7 failed; exit 4", t.TempDir()}
	if _, err := run(t, job, ""); err == nil || !strings.Contains(err.Error(), "setup failed with exit status 4. Its output ends:\nmigration 7 failed") {
		t.Error(err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const file, schema = "command: run\nschema: s.sql\n", "\\restrict abc\nCREATE TABLE é ();\n"
	utf16 := func(text string) (encoded string) {
		for _, r := range "\ufeff" + text {
			encoded += string([]byte{byte(r), byte(r >> 8)})
		}
		return encoded
	}
	for name, save := range map[string]func(string) string{
		"plain":   func(text string) string { return text },
		"Windows": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16":  utf16,
	} {
		dir := t.TempDir()
		for path, text := range map[string]string{"check.yaml": file, "s.sql": schema} {
			must(0, os.WriteFile(filepath.Join(dir, path), []byte(save(text)), 0o600))(t)
		}
		job := must(Load(filepath.Join(dir, "check.yaml")))(t)
		if job.Command != (Shell{"run", dir}) || strings.TrimSpace(job.Schema) != "CREATE TABLE é ();" {
			t.Errorf("%s: %+v", name, job)
		}
		must(0, os.Remove(filepath.Join(dir, "s.sql")))(t)
		if _, err := Load(filepath.Join(dir, "check.yaml")); err == nil || !strings.HasPrefix(err.Error(), "line 2: schema: ") {
			t.Errorf("%s, without its schema: %v", name, err)
		}
	}
}
