"""Names the kind of a file that is in none of our text formats, for the error message."""

import codecs
import re

HEAD = 512  # bytes that are enough to tell

_KINDS = {  # what it is: how it starts, and how its name ends
    "a PyTorch file": (rb"PK\x03\x04.*?/data\.pkl|\x80\x02\x8a\x0al\xfc\x9cF", ".pt .pth .ckpt"),
    "a NumPy .npz archive": (rb"PK\x03\x04.{26}[^\0]*?\.npy", ".npz"),
    "an OpenDocument file": (rb"PK\x03\x04.{26}mimetype", ".ods"),
    "a Word document": (None, ".docx .doc"),
    "an Excel workbook": (rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/)", ".xlsx .xlsm .xlsb"),
    "an Excel workbook of the old kind, or one with a password": (rb"\xd0\xcf\x11\xe0", ".xls"),
    "a zip archive": (rb"PK\x03\x04", ".zip"),
    "a Parquet file": (rb"PAR1", ".parquet"),
    "an Arrow or Feather file": (rb"ARROW1|FEA1", ".arrow .feather"),
    "an Avro file": (rb"Obj\x01", ".avro"),
    "an ORC file": (None, ".orc"),
    "an HDF5 file": (rb"\x89HDF", ".h5 .hdf5"),
    "a NetCDF file": (rb"CDF[\x01\x02\x05]", ".nc"),
    "a NumPy array": (rb"\x93NUMPY", ".npy"),
    "a safetensors file": (rb'.{4}\0{4}\{"', ".safetensors"),
    "a model or another pickle": (rb"\x80[\x02-\x05]", ".joblib .pkl .pickle"),
    "an SQLite database": (rb"SQLite format 3", ".sqlite"),
    "an R data file": (rb"RD[XAB][23]\n|X\n\0\0\0", ".rds .rda .rdata"),
    "an SPSS file": (rb"\$FL[23]", ".sav"),
    "a Stata file": (rb"<stata_dta>", ".dta"),
    "a SAS file": (None, ".sas7bdat .xpt"),
    "a picture or a slide image": (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\0|MM\0[*+]|.{128}DICM", ".svs .ndpi"),
    "a sound or video file": (rb"RIFF.{4}(WAVE|AVI )|fLaC|OggS|ID3[\x02-\x04]|.{4}ftyp", ".mp3"),
    "a PDF document": (rb"%PDF-", ".pdf"),
    "a tar archive": (rb".{257}ustar", ".tar"),
    "a 7-Zip or RAR archive": (rb"7z\xbc\xaf|Rar!\x1a", ".7z .rar"),
    "a file compressed with Zstandard or LZ4": (rb"\x28\xb5\x2f\xfd|\x04\x22\x4d\x18", ".zst .lz4"),
    "a file compressed with zlib, as joblib.dump writes one": (rb"\x78[\x01\x5e\x9c\xda]", ""),
}
_TEXT_KINDS = {  # how each starts
    "a Git LFS pointer, which `git lfs pull` replaces with the file": rb"version https://git-lfs\.",
    "a MATLAB file": rb"MATLAB \d\.\d+ MAT-file",
    "a web page": rb"(?i)\s*<(!DOCTYPE html|html[\s>])",
    "an XML document": rb"\s*<\?xml ",
    "a Tripos MOL2 file of molecules": rb"(\s*+#[^\n]*+\n)*+\s*@<TRIPOS>",
    "a file in LIBSVM's format, or SVMlight's": rb"(#.*\n)*(\d+:\d+:)?[-+]?[\d.]+"
    rb"( qid:\d+)?( \d+:[-+.\deE]+){2,}+( *\r?\n|[ \d:]*\Z)",
}


def kind_of_file(first_bytes: bytes, name: str) -> str | None:
    """The file's kind, such as "a MATLAB file". None if it is unknown, or is text that may be data."""
    head = first_bytes[:HEAD]
    kind = kind_of_text(head)
    if kind or _is_text(head):
        return kind
    by_start = [kind for kind, (start, _) in _KINDS.items() if start and re.match(start, head, re.DOTALL)]
    by_name = [kind for kind, (_, ends) in _KINDS.items() if name.lower().endswith(tuple(ends.split()))]
    kinds = by_name + by_start if head.startswith(b"PK") else by_start + by_name  # many kinds are zip archives
    return kinds[0] if kinds else None


def kind_of_text(head: bytes) -> str | None:
    return next((kind for kind, start in _TEXT_KINDS.items() if re.match(start, head)), None)


def _is_text(head: bytes) -> bool:
    try:
        return "\0" not in codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeError:
        return False
