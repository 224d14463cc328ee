"""How a reading ends when the text contradicts it."""


class Withdrawn(Exception):
    """The text is not what its opening seemed to be. The message gives the cause, and quotes none of the text."""
