"""The table and the chart."""

import math
from statistics import fmean, harmonic_mean

# Each row's label, its unit, and the target for our figure divided by llama-server's.
ROWS = {
    "one": ("One reply", "tok/s", 0.95),
    "busy": ("One reply beside one busy process", "tok/s", 10),
    "recovered": ("One reply, within 5 s of that load ending", "tok/s", 0.95),
    "new_code": ("New code, 1.7B with 135M in the library", "tok/s", 1.3),
    "prose": ("Prose, the same", "tok/s", 1.0),
    "sampled": ("Prose, the same, at a temperature of 0.8", "tok/s", 1.0),
    "idle": ("One reply, after five other chats", "tok/s", 0.95),
    "four": ("Four replies at once", "tok/s", 0.95),
    "deep": ("One reply, 2,000 tokens into a chat", "tok/s", 0.95),
    "ten": ("Ten turns, growing to 3,000 tokens", "s", 1.05),
    "code": ("Rewriting pasted code", "tok/s", 1.6),
    "new": ("First token of a new 2,000-token prompt", "s", 1.2),
    "next": ("First token of the next turn", "s", 1.0),
    "back": ("The same, after five other chats", "s", 1.0),
    "restart": ("The same, after a restart", "s", 0.07),
    "paste": ("First token after Send, 300 tokens pasted", "s", 0.2),
    "pause": ("Longest pause while another chat reads", "s", 0.05),
    "stop": ("From Stop to the next first token", "s", 0.05),
    "memory": ("Peak memory, less an idle server's", "MiB", 1.0),
}


def combined(rows, key):
    """One figure from a row's samples. It is a mean, so that a cost paid once still counts."""
    mean = harmonic_mean if ROWS[key][1] == "tok/s" else fmean
    return (sum if key == "ten" else mean)(rows[key])


def markdown(rows):
    """A table whose first row is its header."""
    lines = [f"| {' | '.join(cells)} |" for cells in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def table(results):
    ours, peer, ollama = (results.get(name, {}) for name in ("ours", "llama-server", "ollama"))
    lines = [["Work", "Ours", "llama-server", "Ratio", "Target", "llama-server, tuned", "Ollama"]]
    for key, (words, unit, target) in ROWS.items():
        if key in ours and key in peer:
            ratio, more = combined(ours, key) / combined(peer, key), unit == "tok/s"
            miss = "" if (ratio >= target if more else ratio <= target) else " **missed**"
            places = 3 if ratio < 0.1 or round(ratio, 2) == target else 2
            pairs = [one / other for one, other in zip(ours[key], peer[key], strict=True)]
            spread = f" ({min(pairs):.2f} to {max(pairs):.2f})" if len(pairs) > 1 else ""
            tuned = [
                f"{figure(combined(rows, key))} ({name.removeprefix('tuned ')})"
                for name, rows in results.items()
                if name.startswith("tuned") and key in rows
            ]
            cells = [
                f"{words}, {unit}",
                figure(combined(ours, key)),
                figure(combined(peer, key)),
                f"{ratio:.{places}f}{spread}",
                f"{'≥' if more else '≤'} {target}{miss}",
                ", ".join(tuned),
                figure(combined(ollama, key)) if key in ollama else "",
            ]
            lines.append(cells)
    text = markdown(lines if ollama else [cells[:-1] for cells in lines])
    if "busy" in ours:
        share = combined(ours, "busy") / harmonic_mean(ours["quiet"])
        miss = "" if share >= 0.5 else ", which is **missed**"
        text += f"\n\nBeside the busy process we keep {share:.2f} of our quiet speed. "
        text += f"The target is 0.5{miss}."
    return text


def chart(results):
    """How many times better than llama-server's defaults, on a logarithmic scale."""
    left, doubling, row = 330, 50, 22
    keys = [key for key in ROWS if key in results["ours"] and key in results["llama-server"]]
    height = 50 + row * len(keys)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}" '
        'font-family="sans-serif" font-size="12" fill="#211E1A">',
        f'<rect width="760" height="{height}" rx="8" fill="#FDFCFA"/>',
        '<text x="16" y="24" font-weight="bold">Times better than llama-server</text>',
        f'<path d="M{left} 36V{height - 10}" stroke="#6B645A"/>',
    ]
    for number, key in enumerate(keys):
        words, unit, _ = ROWS[key]
        ratio = combined(results["ours"], key) / combined(results["llama-server"], key)
        better = ratio if unit == "tok/s" else 1 / ratio
        end, top = left + doubling * math.log2(better), 42 + row * number
        parts.append(f'<text x="16" y="{top + 11}">{words}</text>')
        parts.append(f'<path d="M{left} {top}H{end:.0f}v14H{left}z" fill="#B8480F"/>')
        parts.append(f'<text x="{max(end, left) + 5:.0f}" y="{top + 11}">{figure(better)}×</text>')
    return "\n".join([*parts, "</svg>\n"])


def figure(value):
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}" if value >= 1 else f"{value:.2f}"
