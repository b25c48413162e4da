"""Sizes and lengths as people read them."""


def size_text(size: float) -> str:
    """Format a byte count in decimal units, as Hugging Face does."""
    if size >= 999.5e6:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 999.5e3 else f"{size / 1e3:.0f} kB"


def context_text(tokens: int) -> str:
    if tokens < 1000:
        return str(tokens)
    return f"{tokens // 1000}k" if tokens % 1000 == 0 else f"{round(tokens / 1024)}k"
