"""Sampling and attention for one NVIDIA GPU in bfloat16."""
