"""Keeps secrets out of what Headrace stores and shows."""
