version: "2"

run:
  tests: true
  timeout: 15m

linters:
  # errcheck, govet, ineffassign, staticcheck and unused.
  default: standard
  enable:
    # Errors that get lost or compared wrongly.
    - errname
    - errorlint
    - nilerr
    - nilnesserr
    # Resources left open, and calls that cannot be cancelled.
    - bodyclose
    - fatcontext
    - noctx
    - rowserrcheck
    - sqlclosecheck
    # Code that compiles and does the wrong thing.
    - bidichk
    - durationcheck
    - exhaustive
    - forcetypeassert
    - gocheckcompilerdirectives
    - gocritic
    - gosec
    - makezero
    - reassign
    # Code that could be less.
    - copyloopvar
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
    # This project's own rules.
    - forbidigo
    - gochecknoinits
    - gomoddirectives
    - thelper
    - usetesting

  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.Sleep$
          msg: wait for a condition in a test, and honour the context elsewhere
    gosec:
      excludes:
        - G104 # errcheck reports unchecked errors.
        - G204 # Starting servers and workers is this project's job,
        - G304 # and so is opening a path that its user names,
        - G703 # in a flag or in a variable.
    govet:
      enable-all: true
      disable: [fieldalignment, shadow]
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test: { begin: false }
      benchmark: { begin: false }
      tb: { begin: false, name: false }

  exclusions:
    generated: strict
    warn-unused: false
    rules:
      # A deferred Close has nobody to tell. Files that are written are closed in line.
      - linters: [errcheck]
        source: ^\s*defer .*\.Close\(
      # The peers' module is never installed, and measures the checkout that it is in.
      - linters: [gomoddirectives]
        path: (^|/)peers/go\.mod$
      # Tests hold made-up passwords, seeded randomness and files for other accounts.
      - linters: [gosec]
        path: _test\.go$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/jobsafety/jobsafety]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
