"""Reads and rewrites the fields of a multipart/form-data body."""

from __future__ import annotations

from typing import NamedTuple

from acs_harness.errors import Unreadable

_BROKEN = "the request body is not valid multipart/form-data"


class Field(NamedTuple):
    name: str
    data: bytes
    is_file: bool
    mime_type: str | None

    def __repr__(self) -> str:
        return f"Field({self.name!r})"


def form_fields(content_type: str, body: bytes) -> list[Field]:
    """The email package reads the headers only: it would go through a large upload line by line."""
    from email.parser import BytesHeaderParser

    parser = BytesHeaderParser()
    _, (_, *sections, _) = _sections(content_type, body)
    fields = []
    for section in sections:
        head, separator, data = section.partition(b"\r\n\r\n")
        headers = parser.parsebytes(head.lstrip())
        name = headers.get_param("name", header="content-disposition")
        if not separator or not isinstance(name, str):
            raise Unreadable(_BROKEN)
        mime_type = headers.get_content_type() if "content-type" in headers else None
        fields.append(Field(name, data, headers.get_filename() is not None, mime_type))
    return fields


def with_field_data(content_type: str, body: bytes, data: list[bytes]) -> bytes:
    """The same form with other data, given for each of its `form_fields`."""
    delimiter, (preamble, *sections, end) = _sections(content_type, body)
    heads = (section.partition(b"\r\n\r\n")[0] for section in sections)
    sections = [head + b"\r\n\r\n" + new for head, new in zip(heads, data, strict=True)]
    return delimiter.join([preamble, *sections, end]).removeprefix(b"\r\n")


def _sections(content_type: str, body: bytes) -> tuple[bytes, list[bytes]]:
    """The delimiter, and what lies before, between and after the delimiters."""
    from email.parser import BytesHeaderParser

    header = b"content-type: " + content_type.encode(errors="replace")
    boundary = BytesHeaderParser().parsebytes(header).get_boundary()
    if not boundary:
        raise Unreadable(_BROKEN)
    delimiter = b"\r\n--" + boundary.encode(errors="replace")
    sections = (b"\r\n" + body).split(delimiter)
    if len(sections) < 2 or not sections[-1].startswith(b"--"):
        raise Unreadable(_BROKEN)
    return delimiter, sections
