"""Foreign text, made fit for one line of a log or a terminal."""

_MAX_CHARACTERS = 200


def printable(text: str) -> str:
    """The start of `text`, with line ends, escape codes and invisible characters spelled out."""
    shown = escaped(text[: _MAX_CHARACTERS + 1])
    return shown if len(shown) <= _MAX_CHARACTERS else shown[: _MAX_CHARACTERS - 3] + "..."


def escaped(text: str) -> str:
    """Like `printable`, for text that is of no use unless it is whole, such as a path."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
