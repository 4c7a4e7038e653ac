"""Files inside a message. A text file is shown as its text, and any other as a description."""

from __future__ import annotations

from acs_harness.formats.content import Editable, Media, Part, text_part
from acs_harness.text.files import (
    bytes_of,
    data_url,
    decoded_text,
    encoded_text,
    is_text_name,
    is_text_type,
    text_of,
)


def file_part(source: Editable, mime_type: str | None = None, name: object = None) -> Media | Part:
    """`source` holds bytes, base64 or a `data:` URL, and a redaction is written back in the same form."""
    data, header = source.value, ""
    if isinstance(data, str) and (url := data_url(data)):
        mime_type, header, data = url[0] or mime_type, data[: url[1]], data[url[1] :]
    is_untyped = mime_type in (None, "application/octet-stream", "application/vnd.ms-excel")
    if not is_text_type(mime_type) and not (is_untyped and is_text_name(name)):
        return Media(data, mime_type)
    if isinstance(data, bytes):
        return text_part(Editable(text_of(data), lambda new: source.write(bytes_of(new, like=data))))
    text = decoded_text(data)
    if text is None:
        return text_part(source)
    return text_part(Editable(text, lambda new: source.write(header + encoded_text(new, like=data))))
