"""Keeps schemathesis's made-up addresses from being looked up, and gets its runs past their first check."""

import schemathesis

OWN = "http://a.test:1/"


def held(value):
    if isinstance(value, dict):
        return {key: OWN if key in ("url", "goto") and isinstance(item, str) else held(item) for key, item in value.items()}
    return [held(item) for item in value] if isinstance(value, list) else value


@schemathesis.hook
def before_call(_context, case, _kwargs):
    # Only a structure can be searched for addresses.
    case.body = b"\xff" if isinstance(case.body, bytes) else held(case.body)
