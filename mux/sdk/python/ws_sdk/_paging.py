"""What the generated methods need: a way to call, and a way through a list's pages."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

Call = Callable[[str, Mapping[str, object], str | None], Awaitable[Any]]
"""Takes a method's name, its parameters and an idempotency key, and gives the reply."""


async def all_items(call: Call, method: str, params: Mapping[str, object]) -> AsyncIterator[Any]:
    while True:
        page = await call(method, params, None)
        for item in page["items"]:
            yield item
        if page["next"] is None:
            return
        params = {**params, "after": page["next"]}
