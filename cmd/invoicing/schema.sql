CREATE TABLE IF NOT EXISTS customers (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant   text   NOT NULL,
    card     text   NOT NULL,
    currency text   NOT NULL DEFAULT 'eur'
);
CREATE INDEX IF NOT EXISTS customers_of_tenant ON customers (tenant, id);

CREATE TABLE IF NOT EXISTS invoices (
    customer bigint      NOT NULL REFERENCES customers,
    period   timestamptz NOT NULL,
    cents    bigint      NOT NULL,
    status   text        NOT NULL DEFAULT 'open', -- or paid, or declined
    note     text,                                -- the receipt, or why it was declined
    PRIMARY KEY (customer, period)
);

-- Customers who could not be invoiced, for a person to look at.
CREATE TABLE IF NOT EXISTS set_aside (
    customer bigint      NOT NULL REFERENCES customers,
    period   timestamptz NOT NULL,
    problem  text        NOT NULL,
    PRIMARY KEY (customer, period)
);
