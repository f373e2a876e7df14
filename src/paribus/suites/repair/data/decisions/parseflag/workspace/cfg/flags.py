"""Feature flags."""

import os


def parse_flag(text):
    """Whether a flag's text enables it."""
    return text.strip().lower() == "true"


def flag(name, default=False, environment=os.environ):
    """The flag `name`, or `default` where it is not set."""
    text = environment.get(name)
    return default if text is None else parse_flag(text)
