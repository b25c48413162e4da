"""Markdown is read as models mean it."""

import pytest

from inglenook.chats.markdown.blocks import rows_of
from inglenook.chats.markdown.rows import code_after
from inglenook.chats.markdown.typed import open_fence, typed_rows
from tests.support.replies import LITERALS


def texts(markdown):
    return [row.text for row in rows_of(markdown)]


def marked(markdown, mark):
    return [span.text for row in rows_of(markdown) for span in row.spans if mark in span.marks]


def cells(markdown):
    return [["".join(s.text for s in cell) for cell in row.cells] for row in rows_of(markdown)]


@pytest.mark.parametrize(
    "text",
    [
        *LITERALS,
        ">= 5",
        ">5 is many",
        ">>> a + b",
        "a\n=\nb",
        "a \\\nb",
        "* * * * * backup",
        r"¯\_(ツ)_/¯",
    ],
)
def test_sums_names_paths_and_patterns_show_as_written(text):
    assert texts(text) == [text]


@pytest.mark.parametrize(
    ("text", "mark", "expected"),
    [
        ("**提醒：**明天带伞。", "strong", ["提醒："]),
        ("**사과(apple)**는 과일입니다.", "strong", ["사과(apple)"]),
        ("这是**“重点”**和**难点**。", "strong", ["“重点”", "难点"]),
        ("**Note:**text, **A**pple, un**believ**able", "strong", ["Note:", "A", "believ"]),
        ("**src/**, **.env**, **a**/**b**, **-1**", "strong", ["src/", ".env", "a", "b", "-1"]),
        ("**2*3*4** and **x**2** and __two words__", "strong", ["2*3*4", "x**2", "two words"]),
        ('*a*, (*b*), _c_, *d*/*e*, ***f***, "*g*", *h.*', "em", [*"abcdefg", "h."]),
        ("**a *b*** and *c **d***", "em", ["b", "c ", "d"]),
        ("*Plan B*, *vitamin C*, *y = mx + b*", "em", ["Plan B", "vitamin C", "y = mx + b"]),
        ("*n choose k* (*see (a)*) _two words_", "em", ["n choose k", "see (a)", "two words"]),
        ("*Note: the A* search is best.*", "em", ["Note: the A* search is best."]),
        ("**x and y**, **use an int**, **a) b**", "strong", ["x and y", "use an int", "a) b"]),
        ("H<sub>2</sub>O", "sub", ["2"]),
        ("10<sup>*n*</sup>", "sup", ["n"]),
        ("<kbd>Ctrl</kbd>", "code", ["Ctrl"]),
        ("So.[^1][^2] And[^note], not [^abc] or [^0-9]+", "footnote", ["[1]", "[2]", "[note]"]),
    ],
)
def test_styles_are_found(text, mark, expected):
    assert marked(text, mark) == expected


def test_an_escape_before_markup_is_still_an_escape():
    assert texts(r"1\. \*a\* file\_name \$5 \[1\]") == ["1. *a* file_name $5 [1]"]


def test_a_link_loses_neither_its_title_nor_an_address_without_words():
    assert texts('[a](https://example.org "b") [](https://example.org)') == [
        "a (b) [](https://example.org)"
    ]


@pytest.mark.parametrize("depth", [10, 19, 60])
def test_a_deep_list_hides_nothing(depth):
    items = "".join(f"{'  ' * level}- level {level}.\n" for level in range(depth))
    shown = texts(f"{items}\n## After")
    assert all(f"level {level}." in "".join(shown) for level in range(depth))
    assert shown[-1] == "After"


@pytest.mark.parametrize(
    ("text", "markers"),
    [
        ("1. a\n5. b\n10. c", ["1.", "5.", "10."]),
        ("1. a\n2. b\n2. c\n1. d", ["1.", "2.", "2.", "1."]),
        ("1) a\n1) b\n1) c", ["1)", "2)", "3)"]),
        ("+ good\n- bad", ["+", "•"]),
        ("- [x] a\n- [ ] b\n\n1. [x] c", ["☑", "☐", "1. ☑"]),
    ],
)
def test_list_markers(text, markers):
    assert [row.nesting.marker for row in rows_of(text)] == markers


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("| $P(R|W)$ | rain |", ["P(R|W)", "rain"]),
        ("| `ls | wc` | counts |", ["ls | wc", "counts"]),
        (r"| `a \| b` | $\|x\|$ |", ["a | b", r"\|x\|"]),
        ("| P(A|B) | |x| is 1 |", ["P(A|B)", "|x| is 1"]),
        ("| $5 | $10 |", ["$5", "$10"]),
        ("| a | b | c |", ["a", "b | c"]),
        ("| a |", ["a", ""]),
        ("| <br> | Swim<br>Cook <BR/> Eat |", ["<br>", "Swim\nCook \nEat"]),
        ("| a | <ul><li>b</li><li>c</li></ul> |", ["a", "• b\n• c"]),
    ],
)
def test_a_table_keeps_every_cell(row, expected):
    assert cells(f"| One | Two |\n|---|---|\n{row}") == [["One", "Two"], expected]


def test_a_table_survives_miscounted_dashes_and_ends_at_a_line_without_a_pipe():
    assert cells("| a | b | c |\n|-|-|\n| 1 | 2 | 3 |\nDone") == [[*"abc"], [*"123"], []]


@pytest.mark.parametrize(
    ("label", "code"),
    [
        ("markdown", "# Tool\n```sh\nmake\n```\nThen run it."),
        ("md", "Run:\n```\nmake\n```\nDone."),
        ("markdown", "# Title"),
        ("python", 'prompt = """\n```json\n{}\n```\n"""'),
        ("python", "a = 1\n```python\nb = 2"),
        ('py title="a.py"', "a = 1"),
    ],
)
def test_a_code_block_ends_at_the_fence_that_is_meant(label, code):
    rows = rows_of(f"```{label}\n{code}\n```\n\nGood luck.")
    assert (rows[0].text, code_after(rows, 0)) == (label, code)
    assert (rows[-1].kind, rows[-1].text) == ("text", "Good luck.")


def test_code_in_a_list_need_not_be_indented():
    rows = rows_of("1. Run:\n   ```py\nif a:\n    b()\n   ```\n2. Done")
    assert code_after(rows, 1) == "if a:\n    b()"
    assert rows[-1].nesting.marker == "2."


@pytest.mark.parametrize(
    ("text", "tex"),
    [
        ("$$\n\ny = k^2\n\n$$", ["y = k^2"]),
        (
            "\\begin{align}\na &= b \\\\\n- c\n\\end{align}",
            [r"\begin{align} a &= b \\ - c \end{align}"],
        ),
        ("$$\n\nThat was a stray mark.\n\n$$\nx\n$$", ["x"]),
    ],
)
def test_displayed_formulas(text, tex):
    assert [row.text for row in rows_of(text) if row.kind == "maths"] == tex


def test_a_line_under_a_sentence_is_a_rule_and_under_a_title_is_not():
    assert [row.kind for row in rows_of("Title\n---\nIt is so.\n---")] == [
        "heading",
        "text",
        "rule",
    ]


def test_notes_folds_and_footnotes():
    rows = rows_of(
        "> [!NOTE]\n> Cold.\n\n<details><summary>More</summary>In</details>\n\n"
        "<details>\n<summary><b>List</b></summary>\n\n- a\n</details>\n\n[^1]: Warm."
    )
    assert [(row.kind, row.nesting.containers, row.text) for row in rows] == [
        ("text", ("note",), "NOTE\nCold."),
        ("summary", (), "More"),
        ("text", ("fold",), "In"),
        ("summary", (), "List"),
        ("text", ("fold", "list"), "a"),
        ("footnote", (), "[1] Warm."),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. افتح الملف\n2. Docker\n3. احفظ", [True] * 3),
        ("1. Open it\n2. שלום", [False] * 2),
        ("Docker هو أداة لتشغيل الحاويات.\n\nThe word שלום means peace.", [True, False]),
    ],
)
def test_a_list_has_one_direction_and_a_paragraph_that_of_most_words(text, expected):
    assert [row.right_to_left for row in rows_of(text)] == expected


def test_the_users_code_is_fixed_width_and_keeps_its_fences():
    text = "Why `f`?\n```py\n\tx = **y\n\n```\n# Thanks"
    rows = typed_rows(text)
    assert "\n".join(row.text for row in rows) == text
    fixed = "".join(span.text for row in rows for span in row.spans if "mono" in span.marks)
    assert fixed == "`f````py\tx = **y```"


def test_a_later_page_of_the_users_code_is_still_code():
    [row] = typed_rows("b", open_fence("```\nx\n```\n~~~~\n~~~\na\n"))
    assert "mono" in row.spans[0].marks
