"""Bytes to a DataFrame, whatever the table is about."""
