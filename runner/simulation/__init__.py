"""Simulated observers, and what they are used for."""
