"""The table and the chart."""

import math
from statistics import fmean, harmonic_mean

# Each row's label, its unit, and the target for our figure divided by llama-server's.
ROWS = {
    "one": ("One reply", "tok/s", 0.95),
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


def table(results):
    ours, peer, ollama = (results.get(name, {}) for name in ("ours", "llama-server", "ollama"))
    lines = [
        "| Work | Ours | llama-server | Ratio | Target | llama-server, tuned | Ollama |",
        "|---|---|---|---|---|---|---|",
    ]
    for key, (words, unit, target) in ROWS.items():
        if key in ours and key in peer:
            ratio, more = combined(ours, key) / combined(peer, key), unit == "tok/s"
            miss = "" if (ratio >= target if more else ratio <= target) else " **missed**"
            places = 3 if ratio < 0.1 or round(ratio, 2) == target else 2
            pairs = [one / other for one, other in zip(ours[key], peer[key], strict=True)]
            spread = f" ({min(pairs):.2f} to {max(pairs):.2f})" if len(pairs) > 1 else ""
            tuned = [
                f"{_figure(combined(rows, key))} ({name.removeprefix('tuned ')})"
                for name, rows in results.items()
                if name.startswith("tuned") and key in rows
            ]
            cells = [
                f"{words}, {unit}",
                _figure(combined(ours, key)),
                _figure(combined(peer, key)),
                f"{ratio:.{places}f}{spread}",
                f"{'≥' if more else '≤'} {target}{miss}",
                ", ".join(tuned),
                _figure(combined(ollama, key)) if key in ollama else "",
            ]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def chart(results_by_model):
    """How many times better than llama-server's defaults, on a logarithmic scale."""
    left, doubling, row = 330, 50, 34
    height = 50 + row * len(ROWS)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}" '
        'font-family="sans-serif" font-size="12" fill="#211E1A">',
        f'<rect width="760" height="{height}" rx="8" fill="#FDFCFA"/>',
        '<text x="16" y="24" font-weight="bold">Times better than llama-server</text>',
        f'<path d="M{left} 36V{height - 10}" stroke="#6B645A"/>',
    ]
    for number, (words, _, _) in enumerate(ROWS.values()):
        parts.append(f'<text x="16" y="{58 + row * number}">{words}</text>')
    for lane, (model, results) in enumerate(results_by_model.items()):
        colour = ("#B8480F", "#A39B8F")[lane % 2]
        parts.append(f'<text x="560" y="{24 + 16 * lane}" fill="{colour}">■ {model}</text>')
        for number, (key, (_, unit, _)) in enumerate(ROWS.items()):
            ratio = combined(results["ours"], key) / combined(results["llama-server"], key)
            better = ratio if unit == "tok/s" else 1 / ratio
            end, top = left + doubling * math.log2(better), 42 + row * number + 13 * lane
            parts.append(f'<path d="M{left} {top}H{end:.0f}v11H{left}z" fill="{colour}"/>')
            label = f'x="{max(end, left) + 5:.0f}" y="{top + 10}" font-size="11"'
            parts.append(f"<text {label}>{_figure(better)}×</text>")
    return "\n".join([*parts, "</svg>\n"])


def _figure(value):
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}" if value >= 1 else f"{value:.2f}"
