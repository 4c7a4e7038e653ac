"""Two callers, for a proxy with no database. The Guardian hears a key's user, and its team as the tenant."""

import hmac
import os

from fastapi import HTTPException, Request
from litellm.proxy._types import UserAPIKeyAuth

CALLERS = {os.environ["ADA_KEY"]: ("ada", "research"), os.environ["BOB_KEY"]: ("bob", "sales")}


async def authenticate(request: Request, api_key: str) -> UserAPIKeyAuth:
    for key, (user, team) in CALLERS.items():
        if key and hmac.compare_digest(key.encode(), (api_key or "").encode()):
            return UserAPIKeyAuth(api_key=key, user_id=user, team_id=team)
    raise HTTPException(401, "Unknown key.")
