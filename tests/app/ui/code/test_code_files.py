import pytest

from inglenook.chats.markdown.code_files import is_svg
from inglenook.chats.markdown.syntax_colours import coloured_lines
from inglenook.ui.code.save_dialog import suggested_name, write_code
from inglenook_engine.errors import InglenookError


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("python", "code.py"),
        ("Python3.12", "code.txt"),
        ("bash", "code.sh"),
        ("c++", "code.cpp"),
        ("yml", "code.yml"),
        ("csv", "code.csv"),
        ("svg", "image.svg"),
        ("dockerfile", "Dockerfile"),
        ("makefile", "Makefile"),
        ("", "code.txt"),
        ("app.py", "app.py"),
        ("python:src/app.py", "app.py"),
        ('js title="my page.test.js" {1,3}', "my page.test.js"),
        ('python title="Example"', "Example.py"),
        ("sh ../../run.sh", "run.sh"),
        (r"bat C:\Windows\start.bat", "start.bat"),
        ('sh file="../.."', "code.sh"),
        ("sh ~/.bashrc", "code.bashrc"),
        ('sh title="a\u202e|b.sh"', "a b.sh"),
    ],
)
def test_a_file_is_named_by_its_label_which_chooses_no_folder(label, name):
    assert suggested_name(label, "x") == name


@pytest.mark.parametrize(
    ("label", "code", "expected"),
    [
        ("SVG", "broken", True),
        ("logo.svg", "<svg/>", True),
        ("xml", '<?xml version="1.0"?>\n<!-- Logo -->\n<!DOCTYPE svg>\n<svg>', True),
        ("html", '  <svg\nwidth="1">', True),
        ("", "<svg>", True),
        ("html", "<html><svg>", False),
        ("jsx", "<svg>", False),
    ],
)
def test_a_block_is_an_svg_by_its_label_or_its_root(label, code, expected):
    assert is_svg(label, code) == expected


def test_a_replaced_script_can_still_be_run_and_a_link_stays_one(tmp_path):
    script, link = tmp_path / "run.sh", tmp_path / "link.sh"
    script.write_text("old")
    script.chmod(0o750)
    link.symlink_to(script)
    write_code(link, "echo é")
    assert script.read_bytes() == "echo é\n".encode()
    assert (script.stat().st_mode & 0o777, link.is_symlink()) == (0o750, True)


def test_a_file_that_cannot_be_written_names_the_cause(tmp_path):
    with pytest.raises(InglenookError, match=r"a\.py: No such file or directory"):
        write_code(tmp_path / "gone" / "a.py", "x")


@pytest.mark.parametrize(
    ("label", "line"), [("svg", '<rect x="1"/>'), ("jsonc", '{"a": 1}'), ("env", 'A="b"')]
)
def test_common_labels_that_pygments_lacks_are_coloured(label, line):
    ((spans, _),) = coloured_lines(label, [line])
    assert any(span.marks for span in spans)
