import hmac
import json
import os
import re


def authorize(user_id, socket_id, channel):
    """Returns the JSON answer for the client, or None to refuse with 403."""
    allowed = channel in (f"private-user-{user_id}", "presence-lobby")
    if not allowed or not re.fullmatch(r"[0-9]+\.[0-9]+", socket_id):
        return None
    grant = {}
    if channel.startswith("presence-"):
        grant["channel_data"] = json.dumps({"user_id": user_id})
    signed = ":".join([socket_id, channel, *grant.values()])
    secret = os.environ["CRIER_APP_SECRET"]
    signature = hmac.new(secret.encode(), signed.encode(), "sha256").hexdigest()
    return json.dumps({"auth": f"crier:{signature}", **grant})
