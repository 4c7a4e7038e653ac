"""The groups of operations that rules treat apart."""

UPLOAD = "upload"
# Operations that run no model, and so cost nothing.
FREE_OPERATIONS = frozenset({"count_tokens", "store_conversation", UPLOAD})
# Operations that write no text, so that they have no output limit and no temperature.
NO_OUTPUT = FREE_OPERATIONS | (
    {"embeddings", "create_cache", "moderation", "rerank"}
    | {"image_generation", "video_generation", "speech", "transcription"}
)
