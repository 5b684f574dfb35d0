CREATE TABLE customers (name text PRIMARY KEY, cents int NOT NULL);
CREATE TABLE invoices (id serial PRIMARY KEY, customer text NOT NULL, day date NOT NULL, cents int NOT NULL);
INSERT INTO customers VALUES ('ada', 1200), ('bob', 900);
