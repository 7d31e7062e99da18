"""Runs a program under a guard: one side in each Python process, one in their supervisor."""
