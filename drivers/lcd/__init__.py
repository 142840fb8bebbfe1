"""LCD drivers."""
