"""Keeps each program on loopback, with the settings that its test gave it."""

import os

from tests.support.offline import go_offline

given = dict(os.environ)
go_offline()
os.environ.update(given)
