from tests.compatibility.surface import RECORD, promises


def test_every_recorded_name_signature_and_flag_is_still_there():
    assert set(RECORD.read_text().splitlines()) - set(promises()) == set()


def test_everything_public_is_recorded():
    unrecorded = set(promises()) - set(RECORD.read_text().splitlines())
    assert unrecorded == set(), "To promise these, run: python -m tests.compatibility.surface"
