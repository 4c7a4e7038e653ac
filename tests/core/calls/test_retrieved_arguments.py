"""`guard.retrieved` refuses what it would misread as a list of texts."""

import pytest

from acs_harness import ConfigError


@pytest.mark.parametrize("texts", ["A text", {"id": "A text"}, [b"A text"]])
def test_texts_must_be_a_list_of_strings(guard_under, texts):
    guard = guard_under()
    with pytest.raises(ConfigError, match="list of strings"):
        guard.retrieved("contracts", texts)
