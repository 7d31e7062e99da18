"""Turns the bytes of a user's file into text."""

import codecs
import json


def decoder_for(start: bytes, errors: str) -> codecs.IncrementalDecoder:
    """For a file that begins with `start`: UTF-8, -16 or -32, with a byte-order mark or none."""
    return codecs.getincrementaldecoder(json.detect_encoding(start))(errors)


def decode(content: bytes, errors: str) -> str:
    return decoder_for(content, errors).decode(content, final=True)
