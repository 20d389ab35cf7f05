"""What the readers of files and of arguments share. It imports no library."""

# LIBSVM keeps indices, labels and counts in a C int.
MAX_INT = 2**31 - 1
_EXCERPT_LENGTH = 40


def excerpt(text: str) -> str:
    """The start of a user's text, quoted and safe to print."""
    text = text.strip()
    return ascii(text[:_EXCERPT_LENGTH] + "..." * (len(text) > _EXCERPT_LENGTH))
