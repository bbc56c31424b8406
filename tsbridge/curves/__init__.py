"""Families of curves over time."""
