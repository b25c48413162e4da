import pytest

from inglenook.chats.titles import clean, first_words


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("  Hello\n there ", "Hello there"),
        ("abcdefgh " * 20, "abcdefgh abcdefgh abcdefgh abcdefgh abcdefgh abcdefgh…"),
        ("漢" * 100, "漢" * 59 + "…"),
    ],
)
def test_the_first_words_are_one_short_line(text, title):
    assert first_words(text) == title


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("```python\nprint(1)\n```\nWhy does `print` fail?", "Why does print fail?"),
        ("Fix this: ```js\nlet a", "Fix this:"),
        ("~~~sh\r\nmake all\r\n~~~", "make all"),
        ("```ls -l```", "ls -l"),
        ("What is a ` for?", "What is a ` for?"),
    ],
)
def test_a_title_prefers_prose_to_code_and_has_no_fences(text, title):
    assert first_words(text) == title


@pytest.mark.parametrize(
    ("answer", "title"),
    [
        ('"Sorting lists"', "Sorting lists"),
        ("**Title:** Sorting in Python.\n\nThis title says", "Sorting in Python"),
        ("## Python sorting", "Python sorting"),
        ("Sorting in C#", "Sorting in C#"),
        ("Here is a title for the Python question:", None),
        ("To sort a list in Python you can call the sorted function on it", None),
        ("Flat sourdough", None),
        ("", None),
    ],
)
def test_a_models_title_is_tidied_or_refused(answer, title):
    assert clean(answer, "How do I sort a list in Python?") == title


def test_a_title_in_chinese_is_kept():
    assert clean("「北京旅行」", "我想去北京旅行，有什么建议？") == "北京旅行"
