# To regenerate the Go files, run sqlc generate in this directory.
version: "2"
sql:
  - engine: postgresql
    schema: schema.sql
    queries: queries.sql
    gen:
      go:
        package: sqlc
        out: .
        sql_package: pgx/v5
