CREATE TABLE payments (day date PRIMARY KEY, charge text NOT NULL);
