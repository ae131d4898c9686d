"""Measure gender bias in language models, and build the book that explains how."""
