from tests.support.fixtures import *  # noqa: F403
from tests.support.offline import go_offline

go_offline()
