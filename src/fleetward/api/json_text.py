"""Python reads more than JSON allows. What could not be stored or sent back is refused at the door."""

import asyncio
import json
import re

from starlette.exceptions import HTTPException

#: Few bodies match, and only those are read twice. A NUL is the sign of UTF-16.
_SUSPECT = re.compile(rb"\\u[dD][89a-fA-F]|\xed[\xa0-\xbf]|NaN|Infinity|\0")
_SMALL = 65_536


async def check(body: bytes) -> None:
    """Raises HTTPException, since FastAPI lets no other error out of a body."""
    if len(body) > _SMALL or _SUSPECT.search(body):
        await asyncio.to_thread(_check, body)


def _check(body: bytes) -> None:
    try:
        if _SUSPECT.search(body):
            json.dumps(json.loads(body, parse_constant=_refuse), ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        half = f"\\u{ord(error.object[error.start]):x}"
        raise HTTPException(400, f"the body holds {half}, which is half of a character") from None
    except (ValueError, RecursionError):
        pass  # the route's own reading says what is wrong


def _refuse(constant: str) -> None:
    raise HTTPException(400, f"the body holds {constant}, which JSON does not allow; send null")
