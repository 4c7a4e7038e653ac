"""Tells inline text files, which are read, from media, which never is."""

from __future__ import annotations

import base64
import json
import re

_TEXT_TYPE = re.compile(
    r"text/|message/rfc822|application/(?:[\w.-]+\+)?(?:x-)?"
    r"(?:json|jsonl|ndjson|xml|yaml|toml|csv|sql|markdown|javascript|typescript|python|python-code|sh)\s*(?:;|$)",
    re.IGNORECASE,
)
_TEXT_ENDINGS = frozenset({"txt", "md", "csv", "tsv", "json", "jsonl", "html", "xml", "yaml", "yml", "log"})
_DATA_URL = re.compile(r"data:([^\s,]{0,200});base64,")
_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]+={0,2}\s*")
_DATA = "[A-Za-z0-9+/_-]"
# In base64, the first bytes of PNG, JPEG, GIF, RIFF (WebP and WAV), PDF, MP3, Ogg, FLAC, WebM and MP4.
_MAGIC = "iVBORw0KGg|/9j/|R0lGOD|UklGR|JVBERi0|SUQz[AB]|T2dnUw|ZkxhQ|GkXfo|AAAA[A-Za-z]GZ0eX"
# Media in the middle of a text. The pattern means the same to RE2 and to `re`.
MEDIA_PATTERN = (
    r"(?:data:(?:(?:image|audio|video|font)/[a-z0-9.+-]+|application/pdf)(?:;[a-z]+=[a-z0-9.-]+)*;base64,"
    rf"|{_MAGIC}){_DATA}{{56,}}"
)


def is_text_type(mime_type: object) -> bool:
    return isinstance(mime_type, str) and bool(_TEXT_TYPE.match(mime_type))


def is_text_name(file_name: object) -> bool:
    """By its ending, which is all that some APIs give."""
    return isinstance(file_name, str) and file_name.rpartition(".")[2].lower() in _TEXT_ENDINGS


def is_base64(text: str) -> bool:
    return bool(_BASE64.fullmatch(text))


def data_url(text: str) -> tuple[str, int] | None:
    """The type of a base64 `data:` URL and where its data starts. None for prose that starts like one."""
    header = _DATA_URL.match(text)
    if header and (header.end() == len(text) or _BASE64.fullmatch(text, header.end())):
        return header[1].partition(";")[0], header.end()
    return None


def decoded_bytes(data: str) -> bytes | None:
    try:
        return base64.b64decode(data + "==", altchars=b"-_")
    except ValueError:
        return None


def text_of(file: bytes) -> str:
    return file.decode(json.detect_encoding(file), errors="replace")


def bytes_of(text: str, like: bytes) -> bytes:
    """In the encoding of the file that it replaces."""
    return text.encode(json.detect_encoding(like), errors="replace")


def decoded_text(data: str) -> str | None:
    """A file's text, or None if `data` is not base64."""
    file = decoded_bytes(data) if is_base64(data) else None
    return None if file is None else text_of(file)


def encoded_text(text: str, like: str) -> str:
    """In the encoding and the alphabet of the base64 that it replaces."""
    alphabet = b"-_" if "-" in like or "_" in like else None
    return base64.b64encode(bytes_of(text, decoded_bytes(like) or b""), alphabet).decode()
