CREATE TABLE summary (total int NOT NULL, version int NOT NULL);
CREATE TABLE closed_days (day date PRIMARY KEY);
INSERT INTO summary VALUES (40, 1);
