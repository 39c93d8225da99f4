"""What the formats that are zip archives share."""

from milcli.io.files import InputFile
from milcli.io.limits import check_claim


def check_archive(file: InputFile) -> None:
    """Refuse a small archive that would unpack to a huge size."""
    from zipfile import ZipFile

    with ZipFile(file.path) as archive:
        check_claim(sum(member.file_size for member in archive.infolist()), "bytes", file.size, file.name)
