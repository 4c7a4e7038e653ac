"""OpenAI embeddings."""

import base64
import struct

VECTOR = [0.25, 0.5, 0.75]


def matches(path):
    return path.endswith("/embeddings")


def plain(request, answer):
    given = request.json.get("input")
    is_batch = isinstance(given, list) and given and not isinstance(given[0], int)
    vector = VECTOR
    if request.json.get("encoding_format") == "base64":
        vector = base64.b64encode(struct.pack("<3f", *VECTOR)).decode()
    return {
        "object": "list",
        "model": answer.model,
        "data": [
            {"object": "embedding", "index": index, "embedding": vector}
            for index in range(len(given) if is_batch else 1)
        ],
        "usage": {"prompt_tokens": answer.usage.input, "total_tokens": answer.usage.input},
    }
