"""Reading a client's input box off its screen. Whatever is not recognised is unsafe to type into."""

import re
import unicodedata
from typing import NamedTuple

from .tmux import View

_SGR = re.compile(r"\x1b\[([\d;:]*)m|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
_PASTE_PLACEHOLDER = re.compile(r"\[Pasted (text #\d+( \+\d+ lines?)?|Content \d+ chars)\]( #\d+)?")
_INDENT = 2


class Row(NamedTuple):
    text: str
    bright: str
    """The same, with spaces in place of dim characters. Hints are dim, and what was typed is not."""


class Box(NamedTuple):
    draft: str
    footer: list[str]

    def holds_only(self, text: str) -> bool:
        """A long text shows as a placeholder, or scrolled to its end. Widths of other scripts vary."""
        if _PASTE_PLACEHOLDER.fullmatch(self.draft):
            return True
        draft, text = (unicodedata.normalize("NFD", item) for item in (self.draft, text))  # Clients compose accents.
        shown, typed = (re.sub(r"[^!-~]", "", item) for item in (draft, text))
        return len(shown) >= 5 and typed.endswith(shown) and set(filter(str.isalpha, draft)) <= set(text)


def rows(view: View) -> list[Row]:
    found, dim = [], False
    for line in view.lines:
        text = bright = ""
        for index, piece in enumerate(_SGR.split(line)):
            if index % 2 == 0:
                text += piece
                bright += " " * len(piece) if dim else piece
            elif piece is not None:
                for code in re.sub(r"[345]8;(5;\d+|2;\d+;\d+;\d+)", "colour", piece).split(";"):
                    dim = code == "2" or (dim and code not in ("", "0", "22"))
        found.append(Row(text.replace("\xa0", " "), bright.replace("\xa0", " ")))
    return found


def input_box(view: View, glyph: str) -> Box | None:
    """The box is between two rules, begins with the client's prompt sign, and has the cursor."""
    screen = rows(view)
    x, y = view.cursor
    rules = [index for index, row in enumerate(screen) if row.text.startswith("────")]
    top = max((index for index in rules if index < y), default=None)
    bottom = min((index for index in rules if index > y), default=None)
    if top is None or bottom is None or not screen[top + 1].text.startswith(glyph):
        return None
    inside = screen[top + 1 : bottom]
    footer = [row.text.strip() for row in screen[bottom + 1 :] if row.text.strip()]
    first = inside[0]
    # A drawn cursor makes a hint's first letter bright.
    is_hint = bool(first.text[_INDENT + 1 :].strip()) and not first.bright[_INDENT + 1 :].strip()
    if len(inside) == 1 and x == _INDENT and (is_hint or not first.text[_INDENT:].strip()):
        return Box("", footer)
    return Box("\n".join(row.text[_INDENT:].rstrip() for row in inside).strip() or "(white space)", footer)


def last_words(view: View) -> str:
    """What a person would see at the bottom of the pane."""
    lines = [" ".join(row.text.split()) for row in rows(view) if row.text.strip(" ─╌")]
    return " | ".join(lines[-6:])[-400:]
