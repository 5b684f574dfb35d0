CREATE TABLE invoices (id bigserial PRIMARY KEY, customer text NOT NULL, paid boolean NOT NULL DEFAULT false);
CREATE TABLE lines (invoice bigint NOT NULL REFERENCES invoices, amount numeric NOT NULL, day date);
