"""Reads the members of a zip from outside, with a bound on the memory that they can take."""

from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo


def name_of(member: ZipInfo) -> str:
    """Its path with forward slashes. Some Windows programs write backslashes."""
    return member.filename.replace("\\", "/")


def is_encrypted(member: ZipInfo) -> bool:
    return bool(member.flag_bits & 1)


def is_safely_packed(member: ZipInfo) -> bool:
    """zipfile unpacks any method but these two with no bound on memory."""
    return member.compress_type in (ZIP_STORED, ZIP_DEFLATED)


def read_member(archive: ZipFile, member: ZipInfo) -> bytes:
    """Unlike `ZipFile.read`, this unpacks no more than the size that the member claims."""
    with archive.open(member) as file:
        return file.read(member.file_size)
