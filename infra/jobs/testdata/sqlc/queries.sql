-- name: CreateInvoice :one
INSERT INTO invoices (customer) VALUES ($1) RETURNING *;

-- name: AddLines :copyfrom
INSERT INTO lines (invoice, amount, day) VALUES ($1, $2, $3);

-- name: ListLines :many
SELECT * FROM lines WHERE invoice = $1 ORDER BY amount;

-- name: MarkPaid :execrows
UPDATE invoices SET paid = true WHERE customer = $1;
