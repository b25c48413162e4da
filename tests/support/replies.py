"""Replies as models write them, each with the pieces of text that a reader must get to see."""

from itertools import count

from hypothesis import strategies as st

LITERALS = [
    *["2*3*4", "a*b*c", "x**2 + y**2", "(a+b)*(c+d)*e", "2 * 3 * 4", "a**b**c", "长*宽*高"],
    *["f(*args, **kwargs)", "int *a, *b;", "*.py and *.js", "src/**/*.ts", "**/build/**", ".*a.*"],
    *["/*note*/", "A* and B*", '"*" or "*"', "n!*k!*2", "x^* + y^*", "a *= 2; b*= 3", "5*-3*2"],
    *["pkg/__init__.py", "__name__ == __main__", "snake_case_name", "x_{i} + y_{j}", "_a_.py"],
    *[r"C:\Users\sam\.config", r"\\server\share\_old", r"D:\logs\*.txt", r"\d+\.\d+", r"a\\b"],
    *["handlers[name]()", "a[i](x)", "[^a-z]", "List<int>", "a < b > c", "<think>", "AT&T"],
    *["$5 or $10", "~5 to ~10", "a || b", "P(A|B)", "1+1=2", "50% / 2", "the <br> tag"],
    *["type &nbsp; there", "read *p, then run A*", "*ptr is a char*", "(*fp)(a) or (char*)"],
    *["*p = 5 and then z*", "Node *next and Node* prev", "int **argv and char** env"],
    *["*_test.go and test_*", "_private and class_", "_foo() then bar_", "print(*items) or x*"],
    *[r"^\d+$ and ^\w+$", "$@ or $#", r"s/\(a\)/\1/"],
]
"""Each shows exactly as it is written."""

_BLOCKS = [
    *["{} and {}", "## {} {}", "- {}\n- {}", "1. {}\n   - {}", "> {}\n>\n> {}", "- [x] {} {}"],
    *["{}\n=\n{}", "> [!NOTE]\n> {} {}", "[^1]: {} {}", "```sh\n{}\n{}\n```", "    {}\n    {}"],
    *["```markdown\n```sh\n{}\n```\n{}\n```", "<details><summary>{}</summary>{}</details>"],
    *["| {} | b |\n|--|--|\n| c | {} |", "| a |\n|--|\n| {} | {} |", "**Note:** {}\n\n---\n{}"],
    "".join(f"{'  ' * depth}- a\n" for depth in range(24)) + "  " * 24 + "- {}\n\n{}",
    ">" * 60 + " {}\n\n{}",
]
_MARKUP = [
    *["\n", "\n", "\n\n", " ", " ", "  ", "    ", "- ", "1. ", "> ", "# ", "|", " | ", "\n|-|-|\n"],
    *[
        "*",
        "**",
        "_",
        "__",
        "~~",
        "`",
        "```",
        "\n```\n",
        "\n```md\n",
        "$",
        "$$",
        "\\",
        "\\[",
        "\\]",
    ],
    *["[", "]", "](", ")", "](https://example.org)", '"', "[^1]", "[x] ", "[!TIP]", "\n===\n"],
    *["<br>", "<sub>", "</sub>", "<details>", "<summary>", "</summary>", "</details>", "<", ">"],
]


@st.composite
def well_formed(draw):
    """Sums, paths and patterns, inside every kind of block."""
    blocks, expected = [], []
    for block in draw(st.lists(st.sampled_from(_BLOCKS), min_size=1, max_size=4)):
        fit = [
            each for each in LITERALS if "|" not in block or not {"|", "<br>"} & {*each, each[4:8]}
        ]
        pair = [f"so {draw(st.sampled_from(fit))} ok" for _ in range(2)]
        blocks.append(block.format(*pair))
        expected += pair
    return "\n\nThen\n\n".join(blocks), expected


@st.composite
def malformed(draw):
    """Numbered words in a jumble of markup."""
    pieces = draw(st.lists(st.sampled_from(_MARKUP + [None] * 16), max_size=40))
    numbers = count(10)
    text = [piece or f"Qw{next(numbers)}z" for piece in pieces]
    return "".join(text), [each for each in text if each.startswith("Qw")]


replies = well_formed() | malformed()


def missing(expected, shown):
    """Those of the `expected` pieces that `shown` lacks, or has out of order."""
    lost, position = [], 0
    for piece in expected:
        if (found := shown.find(piece, position)) < 0:
            lost.append(piece)
        else:
            position = found + len(piece)
    return lost
