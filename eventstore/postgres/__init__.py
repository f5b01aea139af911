"""The same log on PostgreSQL 14 or later. Only this package imports psycopg."""
