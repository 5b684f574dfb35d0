version: "3"

tasks:
  default:
    silent: true
    cmd: task --list

  lab:
    desc: Serve the dashboard with the gate to UNSAFE open
    cmd: go run ./cmd/jobsafety serve --profile lab-unsafe --unsafe-enabled {{.CLI_ARGS}}

  example:
    desc: Run the invoicing service on three replicas, with the console
    cmds:
      - go build -o bin/ ./cmd/jobsafety ./cmd/invoicing ./cmd/invoicing/demo
      - bin/demo {{.CLI_ARGS}}

  test:
    desc: Run every test on real PostgreSQL and Redis (task test -- -race)
    cmds:
      - go test ./... {{.CLI_ARGS}}
      - go test -C infra/peers ./... {{.CLI_ARGS}}

  lint:
    desc: Run go vet and golangci-lint, on the tests too
    cmds:
      - go vet ./...
      - golangci-lint run
      - cd infra/peers && go vet ./... && golangci-lint run

  generate:
    desc: Regenerate the Go code of the templ components, and the source excerpts
    cmds:
      - go tool templ generate
      - go generate ./views/internal/source

  bench:
    desc: Run each benchmark once, one package at a time
    cmds:
      - go test -C infra/peers -run '^$' -bench . -benchtime 1x -p 1 -timeout 60m ./... {{.CLI_ARGS}}
      - go test -run '^$' -bench . -benchtime 1x -p 1 -timeout 60m ./... {{.CLI_ARGS}}
