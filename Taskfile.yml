version: "3"

tasks:
  default:
    silent: true
    cmd: go tool task --list

  lab:
    desc: Serve the dashboard with the gate to UNSAFE open
    cmd: go run ./cmd/jobsafety serve --profile lab-unsafe --unsafe-enabled {{.CLI_ARGS}}

  example:
    desc: Run the invoicing service on three replicas, with the console
    cmds:
      - go build -o bin/ ./cmd/invoicing ./cmd/invoicing/demo
      - bin/demo {{.CLI_ARGS}}

  test:
    desc: Run every test on real PostgreSQL and Redis (task test -- -race)
    cmds:
      # Most tests wait for a server, so more of them run at once than there are cores.
      - go test -parallel 6 -timeout 20m ./... {{.CLI_ARGS}}
      - go test -C infra/peers -parallel 6 ./... {{.CLI_ARGS}}

  lint:
    desc: Run golangci-lint, which includes go vet, on the tests too
    env:
      # One cache for each checkout. A shared one replays findings under another checkout's
      # paths, and once those files are gone no exclusion matches them.
      GOLANGCI_LINT_CACHE: '{{env "HOME" | default "/tmp"}}/.cache/golangci-lint-{{sha1sum .ROOT_DIR | trunc 12}}'
    cmds:
      - golangci-lint run
      - cd infra/peers && golangci-lint run

  generate:
    desc: Regenerate the Go code of the templ components, the source excerpts and migrations/schema.sql
    cmds:
      - go tool templ generate
      - go generate ./views/internal/source
      - go test ./infra/internal/upgradetest -run TestTheSchemaFileIsCurrent -update

  bench:
    desc: Run each benchmark once, one package at a time
    cmds:
      - go test -C infra/peers -run '^$' -bench . -benchtime 1x -p 1 -timeout 60m ./... {{.CLI_ARGS}}
      - go test -run '^$' -bench . -benchtime 1x -p 1 -timeout 60m ./... {{.CLI_ARGS}}
