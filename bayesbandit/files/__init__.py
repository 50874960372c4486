"""Readers and writers of tables, draws, logs and model files."""
