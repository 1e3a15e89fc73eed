"""What a page title says: its bare name, its qualifier and its URL."""

import re
from urllib.parse import quote

ENGLISH_WIKIPEDIA = "https://en.wikipedia.org/wiki/"

_QUALIFIED = re.compile(r"(.+?)(?: \((.+)\)|, (.+))")


def split_title(title: str) -> tuple[str, str]:
    """`Kashmir (song)` and `Ross, Tasmania` as name and qualifier; the qualifier may be empty."""
    match = ("(" in title or "," in title) and _QUALIFIED.fullmatch(title)
    return (match[1], match[2] or match[3]) if match else (title, "")


def title_url(prefix: str, title: str) -> str:
    # The safe characters are those that MediaWiki's wfUrlencode leaves alone.
    return prefix + quote(title.replace(" ", "_"), safe=";@$!*(),/~:")
