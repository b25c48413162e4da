import logging

from inglenook.folders import Folders
from inglenook.logs import logging_to_file
from inglenook_engine.log import log


def test_lines_go_to_the_file_alone_even_if_the_root_logger_prints(capsys):
    folders, root, printing = Folders.create(), logging.getLogger(), logging.StreamHandler()
    root.addHandler(printing)
    with logging_to_file(folders):
        log.info("noted")
    root.removeHandler(printing)
    assert "event=noted" in (folders.logs / "inglenook.log").read_text()
    assert capsys.readouterr().err == ""
