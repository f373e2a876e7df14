"""Spots text that looks like a credential. It errs towards seeing one."""

import re

from paribus.suites.compaction.governor.shapes import Shapes

# Not a masked value, a variable, a word for nothing, or the second half of `::` or `==`.
_VALUE = rb"""\\?["']?(?![*$:=]|(?:none|null|true|false|\[redacted\])(?![\w-]))[^\s"']"""
_ASSIGNED = rb"""\\?["']?[ \t]{0,40}(?:=>|:=|[=:])[ \t]{0,40}""" + _VALUE
_AS_FLAG = rb"[ \t]{1,40}(?!-)" + _VALUE
_START = rb"(?<![a-z0])"


def _named(name: bytes) -> bytes:
    return name + rb"(?:%s|(?<=-%s)%s)" % (_ASSIGNED, name, _AS_FLAG)


# What must match, in a line's shape, at the place where the stem is found.
_RULES = {
    b"token": _named(b"token"),
    b"secret": _named(b"secret") + rb"|secret[_-]?(?:key[_-]?base|id)" + _ASSIGNED,
    b"pass": b"|".join(
        [*map(_named, (b"password", b"passwd", b"passphrase")), rb"(?<=_)pass=" + _VALUE]
    ),
    b"pwd=": rb"pwd=(?!/)" + _VALUE,
    b"credential": rb"credentials?" + _ASSIGNED,
    b"key": rb"(?:(?<=api)|(?<=api[ _-])|(?<=access)|(?<=(?:access|secret)[ _-])|(?<=secret)"
    rb"|(?<=private[_-]))" + _named(b"key") + rb"|key=[\"']?[\w+/-]{20}"
    rb"|(?<=private )key(?: block)?-----",
    b"auth": rb"(?:authorization|(?<=_)auth)" + _ASSIGNED,
    b"bearer ": rb"bearer [\w.~+/-]{8}",
    b"cookie:": rb"cookie: ?[\w.-]{1,80}=",
    b"://": rb"://[^\s/:@]{0,200}+:[^\s/@]{1,400}+@|://hooks\.slack\.com/",
    b"eyj": _START + rb"eyj[\w-]{8,2000}+\.[\w-]{8}",
    b"sk-": _START + rb"sk-[\w-]{16}",
    b"_live_": rb"(?<=[sr]k)_live_\w{16}",
    b"gh": _START + rb"gh[pousr]_\w{20}",
    b"pat": rb"(?<=github_)pat_\w{20}|(?<=gl)pat-[\w-]{20}",
    b"hf_": _START + rb"hf_[a-z0]{30}",
    b"npm_": _START + rb"npm_[a-z0]{30}",
    b"xox": _START + rb"xox[a-z]-[\w-]{10}",
    b"akia": _START + rb"akia[a-z0]{16}",
    b"aiza": _START + rb"aiza[\w-]{30}",
}
_MATCHERS = {stem: re.compile(rule).match for stem, rule in _RULES.items()}


def has_secret(shapes: Shapes) -> bool:
    return any(any(shapes.having([stem], matches)) for stem, matches in _MATCHERS.items())
