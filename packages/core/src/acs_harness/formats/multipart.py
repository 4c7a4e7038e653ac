"""Reads the fields of a multipart/form-data body."""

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
    boundary = parser.parsebytes(b"content-type: " + content_type.encode(errors="replace")).get_boundary()
    if not boundary:
        raise Unreadable(_BROKEN)
    _, *sections = (b"\r\n" + body).split(b"\r\n--" + boundary.encode(errors="replace"))
    if not sections or not sections.pop().startswith(b"--"):
        raise Unreadable(_BROKEN)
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
