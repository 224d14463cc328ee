"""Sizes as markers, logs and tables write them."""


def human(n: int) -> str:
    """Such as 512 B, 96 KB or 41.2 MB. A KB is 1,024 bytes."""
    amount = float(n)
    for unit in ("B", "KB", "MB", "GB"):
        if abs(amount) < 1023.95:  # Anything more would round to "1024".
            return f"{amount:.1f}".removesuffix(".0") + f" {unit}"
        amount /= 1024
    return f"{amount:.1f}".removesuffix(".0") + " TB"
