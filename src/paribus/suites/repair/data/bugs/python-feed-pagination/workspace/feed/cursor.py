import base64
import json


def encode(position):
    return base64.urlsafe_b64encode(json.dumps(position).encode()).decode()


def decode(token):
    try:
        return json.loads(base64.urlsafe_b64decode(token))
    except ValueError as error:
        raise ValueError(f"bad cursor: {token!r}") from error
