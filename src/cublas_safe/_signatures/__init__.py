"""What a C function takes and returns, and whether a call or a declaration fits that."""
