"""Finds the root causes in a sanitizer's log or a traceback. Nothing here touches CUDA.

Bytes become lines (decoding, unwrapping), lines become events (prefixes, sanitizer, program),
events are grouped into causes (grouping), and causes are put into words (diagnosis, explanation).
"""
