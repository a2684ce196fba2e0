"""Seeded faults on real processes, under a load whose every answer is checked afterwards."""
