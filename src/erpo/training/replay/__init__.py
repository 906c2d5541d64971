"""Replay: search with the starting model, pick winners by evidence, and learn them."""
