"""Every size past which the harness refuses instead of reading on. docs/limits.md lists them."""

MIB = 1024 * 1024

MAX_REQUEST_BYTES = 64 * MIB
# The size of an answer or a held stream, after decompression.
MAX_ANSWER_BYTES = 128 * MIB
MAX_GUARDIAN_REPLY_BYTES = 16 * MIB
# How deeply JSON may nest in a request, an answer or an envelope. Stock Guardians stop there too.
MAX_DEPTH = 128
# Stock Guardians drop larger envelopes, so any failure on one blocks under either posture.
STOCK_ENVELOPE_BYTES = 1_000_000
MAX_NOTICE_CHARS = 2_000
MAX_NAMED_SESSIONS = 10_000
# Of so many further named sessions, a process keeps only the tools and labels.
MAX_TOUCHED_SESSIONS = 250_000
# A session that has masked more forgets the older half.
MAX_MASKED_VALUES = 100_000
MAX_DEFERRALS = 3
