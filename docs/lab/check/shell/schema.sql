CREATE TABLE account (cents int NOT NULL);
CREATE TABLE paid_days (day date PRIMARY KEY);
INSERT INTO account VALUES (1000);
