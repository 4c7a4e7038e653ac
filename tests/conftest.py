from tests.support.fixtures import *  # noqa: F403
from tests.support.offline import go_offline
from tests.support.policy_guards import guard_under  # noqa: F401
from tests.support.refunds import refunds  # noqa: F401

go_offline()
