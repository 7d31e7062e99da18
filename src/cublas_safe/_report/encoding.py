"""Turns the bytes of a user's file into text."""

import json


def decode(content: bytes, errors: str) -> str:
    """UTF-8, or the UTF-16 or UTF-32 that Windows tools write."""
    return content.decode(json.detect_encoding(content), errors)
