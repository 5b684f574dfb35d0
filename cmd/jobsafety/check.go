package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/alecthomas/kong"

	checks "github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/domain/trace"
	"github.com/jobsafety/jobsafety/infra/checkrun"
	view "github.com/jobsafety/jobsafety/views/check"
	"github.com/jobsafety/jobsafety/views/terminal"
)

const defaultCheckFile = "check.yaml"

type checkCommand struct {
	File string `arg:"" optional:"" help:"A YAML file with the job's command, its schema and the query to observe."`
	JSON bool   `help:"Print JSON."`
	HTML string `placeholder:"REPORT" help:"Also write a report that steps through each finding, as one HTML file."`
	Init bool   `help:"Write a commented file to start from: FILE, or check.yaml."`
}

func (c checkCommand) Run(ctx context.Context, p process, line *kong.Context) error {
	for _, given := range line.Path {
		if flag := given.Flag; flag != nil && (flag.Name == "database-url" || flag.Name == "redis-url") {
			return fmt.Errorf("check wipes its servers again and again, so it always starts its own; leave out --%s", flag.Name)
		}
	}
	if c.Init {
		return writeCheckFile(p, cmp.Or(c.File, defaultCheckFile))
	}
	if c.File == "" {
		return errors.New("name the file that describes your job: jobsafety check FILE. jobsafety check --init writes one to start from")
	}
	job, err := checkrun.Load(c.File)
	if err != nil {
		return c.mistake(err)
	}
	if err := c.checkReportPath(job); err != nil {
		return err
	}
	if p.DatabaseURL != "" || p.RedisURL != "" || p.DataDir != "" {
		fmt.Fprintln(p.stderr, "The check starts servers of its own. It ignores JOBSAFETY_DATABASE_URL, JOBSAFETY_REDIS_URL and the data directory.")
	}
	servers, err := checkrun.Start(ctx, checkrun.Options{Progress: p.stderr})
	if err != nil {
		return err
	}
	defer func() {
		if err := servers.Close(); err != nil {
			p.log.Warn("stopping the private servers", "cause", err)
		}
	}()
	fmt.Fprintln(p.stderr, "Your command will run many times, with the addresses of private servers in its environment.\n"+
		"An address that is written into it, or into a file that it reads, such as .env, would be used for real.")
	report, err := servers.Check(ctx, job, checks.Options{Progress: checkProgress(p)})
	if err != nil {
		return c.mistake(err)
	}
	return c.conclude(ctx, p, job, report)
}

// mistake names the file. The cause may quote the job.
func (c checkCommand) mistake(err error) error {
	return errors.New(terminal.Printable(c.File + ": " + err.Error()))
}

func writeCheckFile(p process, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // It is for the user's repository.
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already, and stays as it is; name another file", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(checks.Template)
	if err = errors.Join(err, file.Close()); err == nil {
		fmt.Fprintf(p.stdout, "Wrote %[1]s. Fill it in, then run: jobsafety check %[1]s\n", path)
	}
	return err
}

// checkReportPath finds a bad --html before the check has taken its time.
func (c checkCommand) checkReportPath(job checkrun.Job) error {
	if c.HTML == "" {
		return nil
	}
	if existing, err := os.Stat(c.HTML); err == nil {
		if existing.IsDir() {
			return fmt.Errorf("--html %s is a folder; name a file, such as report.html", c.HTML)
		}
		for _, input := range []string{c.File, filepath.Join(filepath.Dir(c.File), job.File.Schema.Value)} {
			if info, err := os.Stat(input); err == nil && os.SameFile(info, existing) {
				return fmt.Errorf("--html %s would overwrite a file of the check; name another, such as report.html", c.HTML)
			}
		}
		return nil
	}
	probe, err := os.OpenFile(c.HTML, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	return errors.Join(probe.Close(), os.Remove(c.HTML))
}

func checkProgress(p process) func(checks.Progress) {
	var last time.Time
	return func(progress checks.Progress) {
		if progress.Case.Fault != checks.Repeat && time.Since(last) >= progressEvery {
			last = time.Now()
			fmt.Fprintln(p.stderr, terminal.CheckProgress(progress))
		}
	}
}

func (c checkCommand) conclude(ctx context.Context, p process, job checkrun.Job, report checks.Report) (err error) {
	if c.JSON {
		err = printJSON(p.stdout, report)
	} else {
		err = terminal.Check(p.stdout, report)
	}
	if c.HTML != "" && err == nil {
		var page bytes.Buffer
		if err = view.Report(filepath.Base(c.File), job.File.Command, report).Render(context.WithoutCancel(ctx), &page); err == nil {
			err = os.WriteFile(c.HTML, page.Bytes(), 0o644) //nolint:gosec // It is made to be shared.
		}
		if err == nil {
			fmt.Fprintln(p.stderr, "Wrote", c.HTML)
		}
	} else if report.Findings != nil && !c.JSON {
		fmt.Fprintln(p.stderr, "\nAdd --html report.html for a diagram of each finding.")
	}
	switch {
	case err != nil:
		return err
	case report.Verdict == trace.Violated:
		return errViolated
	case report.Verdict == trace.Inconclusive:
		return errors.New("the check is inconclusive")
	}
	return nil
}
