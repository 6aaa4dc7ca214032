"""Keeps the passwords in storage addresses out of everything that is shown or saved."""

import re

_USER_INFO = re.compile(r"(://[^\s:/@]*):\S*@")
_QUERY = re.compile(r"(?i)([?&;](?:password|pwd|token|secret)=)[^\s&;]*")


def redacted(text: str) -> str:
    return _QUERY.sub(r"\1***", _USER_INFO.sub(r"\1:***@", text))
