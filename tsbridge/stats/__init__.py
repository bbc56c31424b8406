"""The statistics, one file a method: arrays in, frozen dataclasses out."""
