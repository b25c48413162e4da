"""Our packages and their libraries, with the modules and files that are found by name."""

from inglenook_build import contents

hiddenimports, datas = contents.modules_and_data()
