"""The words of each finding: what is wrong, the likely cause, and the repair."""
