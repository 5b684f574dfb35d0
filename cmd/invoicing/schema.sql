CREATE TABLE IF NOT EXISTS customers (
    id   bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text   NOT NULL
);

CREATE TABLE IF NOT EXISTS invoices (
    customer bigint      NOT NULL REFERENCES customers,
    period   timestamptz NOT NULL,
    cents    bigint      NOT NULL,
    receipt  text, -- NULL until it is paid
    PRIMARY KEY (customer, period)
);
