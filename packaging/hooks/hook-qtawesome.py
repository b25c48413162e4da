"""The one icon font that the window draws from. QtAwesome's own code is never run."""

from PyInstaller.utils.hooks import collect_data_files

datas = collect_data_files("qtawesome", includes=["fonts/phosphor-*"])
