"""Prints a token for each of the tenants 1 to COUNT: `tokens.py SECRET COUNT`.

It uses only the standard library, because `cargo xtask dist` runs it too.
"""

import base64
import hmac
import json
import sys
import time


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def part(**fields: str | int) -> str:
    return encode(json.dumps(fields, separators=(",", ":")).encode())


now = int(time.time())
for tenant in range(1, int(sys.argv[2]) + 1):
    signed = part(alg="HS256", typ="JWT") + "." + part(aud="porthole", tenant=str(tenant), iat=now, exp=now + 86_400)
    print(signed + "." + encode(hmac.digest(sys.argv[1].encode(), signed.encode(), "sha256")))
