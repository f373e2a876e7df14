"""Turns a shell script's apk commands into apt ones."""

import re

# Debian's names where they differ. Empty where Debian needs no package.
_PACKAGES = {
    "alpine-sdk": "build-essential",
    "bind-tools": "dnsutils",
    "build-base": "build-essential",
    "bzip2-dev": "libbz2-dev",
    "curl-dev": "libcurl4-openssl-dev",
    "gcompat": "",
    "go": "golang-go",
    "jpeg-dev": "libjpeg-dev",
    "libc-dev": "libc6-dev",
    "libc6-compat": "",
    "libgcc": "libgcc-s1",
    "libstdc++": "libstdc++6",
    "linux-headers": "linux-libc-dev",
    "musl": "",
    "musl-dev": "libc6-dev",
    "ncurses-dev": "libncurses-dev",
    "ninja": "ninja-build",
    "openssh": "openssh-client openssh-server",
    "openssl-dev": "libssl-dev",
    "pkgconfig": "pkg-config",
    "postgresql-dev": "libpq-dev",
    "readline-dev": "libreadline-dev",
    "redis": "redis-server",
    "rust": "rustc",
    "shadow": "passwd",
    "sqlite": "sqlite3",
    "sqlite-dev": "libsqlite3-dev",
    "sqlite-libs": "libsqlite3-0",
    "xz": "xz-utils",
    "zlib": "zlib1g",
    "zlib-dev": "zlib1g-dev",
}
_FAMILIES = (
    (r"py3-(.+)", r"python3-\1"),
    (r"openjdk(\d+)(-jdk)?", r"openjdk-\1-jdk-headless"),
    (r"openjdk(\d+)-jre.*", r"openjdk-\1-jre-headless"),
    (r"postgresql\d+(-client)?", r"postgresql\1"),
)
_TAKES_A_VALUE = {"-t", "--virtual", "-X", "--repository", "--cache-dir", "--repositories-file"}
_APK_FOLDER = re.compile(r"/(var/cache|etc|var/lib)/apk\b")
_INSTALL = "DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends"
# One simple command: all up to an operator that is outside quotes, comments and redirections.
_COMMAND = re.compile(
    r"""(?:(?<!\S)\#.*|\\[\s\S]|'[^']*'|"(?:\\.|[^"\\])*"|\$\([^)]*\)|>&|[^;&|()\n])+"""
)
_LEAD = re.compile(r"(?:\s|\\\n|(?:if|then|else|do|!|\{)(?=\s))*")


def apk_to_apt(script: str) -> str:
    return _COMMAND.sub(lambda command: _translated(command[0]), script)


def _translated(text: str) -> str:
    lead: str = _LEAD.findall(text)[0]
    command = text[len(lead) :].rstrip()
    words = re.sub(r"\\\n|(?<!\S)#.*", " ", command).split()
    if words[:1] in (["apk"], ["/sbin/apk"]):
        changed = _apt_command(words[1:])
    elif not any(map(_APK_FOLDER.search, words)):
        return text
    else:
        others = [word for word in words if not _APK_FOLDER.search(word)]
        removes_more = words[0] == "rm" and any(word[0] != "-" for word in others[1:])
        changed = " ".join(others) if removes_more else "true"
    return lead + changed + text[len(lead) + len(command) :]


def _apt_command(words: list[str]) -> str:
    """Only `add` matters: removing a package could take a toolchain out of the base image."""
    operands, remaining = [], iter(words)
    for word in remaining:
        if word in _TAKES_A_VALUE or re.fullmatch(r"\d?>>?", word):
            next(remaining, None)
        elif not re.match(r"-|\d?>", word):
            operands.append(word)
    packages = " ".join(dict.fromkeys(filter(None, map(_debian_name, operands[1:]))))
    if operands[:1] != ["add"] or not packages:
        return "true"
    return f"{{ apt-get update -qq && {_INSTALL} {packages}; }}"


def _debian_name(word: str) -> str:
    # Alpine's versions and repository tags mean nothing to Debian.
    name = re.split(r"[=<>~@]", word.strip("'\""))[0]
    for pattern, replacement in _FAMILIES:
        if found := re.fullmatch(pattern, name):
            return found.expand(replacement)
    return _PACKAGES.get(name, name)
