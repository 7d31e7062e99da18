"""What an array says about its memory, and whether the driver agrees."""
