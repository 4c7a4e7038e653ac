"""The groups of operations that rules treat apart."""

UPLOAD = "upload"
# Operations that are not paid for in tokens.
FREE_OPERATIONS = frozenset({"count_tokens", "store_conversation", "retrieval", "guardrail", UPLOAD})
# Operations that write no text, so that they have no output limit and no temperature.
NO_OUTPUT = FREE_OPERATIONS | (
    {"embeddings", "create_cache", "moderation", "rerank", "classification", "ocr"}
    | {"image_generation", "video_generation", "speech", "transcription"}
)
