"""Wraps a ctypes or cffi library, so that each call raises what was refused inside it."""
