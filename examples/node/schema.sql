CREATE TABLE users (
  id    uuid PRIMARY KEY,
  name  text NOT NULL, -- a copy to show: dibs keeps it unique
  email text NOT NULL UNIQUE
);
