"""Finds the root causes in a sanitizer's log or a traceback. Nothing here touches CUDA.

Bytes become lines (decoding, containers, unwrapping). The sanitizer's lines become events
(sanitizer, records), and so do the program's (program, tracebacks, messages). Events are grouped
into causes (grouping), and causes are put into words (diagnosis, advice, explanation).
"""
