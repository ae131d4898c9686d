"""From the start of a user's file to its encoding, or to a refusal of what is not plain text."""

import codecs
import re

from biasbook.errors import UserError
from biasbook.plumbing.progress import notice

ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
# The start of JSON, or of Python's look-alike.
JSON = re.compile(r"""\s*(\{\s*["']|\[\s*(\{\s*["']|("(?:[^"\\]|\\.)*"|'[^']*')\s*[,\]]))""")
MISREAD_UTF8 = re.compile("Ã[\xa0-\xbf]")  # How å, é and their kin look, when read as Windows-1252.
MARKUP = {
    "RTF": r"\A\{\\rtf",
    "PDF": r"\A%PDF",
    "XML or HTML": r"(?i)\A\s*<(\?xml|!doctype|html|doc |[ou]l>|table>)",
    "in the markup of Norsk Aviskorpus": r"(?m)^(<|##)U #\S",
    "not text": r"\x00(?s:.*)\x00",
}


def decode(start: bytes, file: object, named: str | None = None) -> tuple[str, str]:
    """The encoding, which is announced unless it is named or UTF-8, and the text that `start` holds."""
    import chardet

    found = named or chardet.detect(start, include_encodings=ENCODINGS, max_bytes=len(start) + 1)["encoding"]
    try:
        encoding = codecs.lookup(found or "utf-8").name.replace("ascii", "utf-8")
        encoding = "utf-8-sig" if encoding == "utf-8" and start.startswith(codecs.BOM_UTF8) else encoding
        text = start.decode(encoding, "replace")
    except LookupError as error:
        raise UserError(f"There is no encoding called {named!r}. Try utf-8 or windows-1252.") from error
    if encoding == "utf-16" and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UserError(f"{file} has no byte order mark. Give --encoding utf-16-le or utf-16-be.")
    for kind, pattern in MARKUP.items():
        if re.search(pattern, text):
            raise UserError(
                f"{file} is {kind}. Unpack or convert it, and save it as plain text, CSV or xlsx."
            )
    if not named and not encoding.startswith("utf-8"):
        sample = next((word for word in text.split() if not word.isascii()), text.strip())[:30]
        if MISREAD_UTF8.search(sample):
            raise UserError(
                f"{file} mixes UTF-8 with another encoding. Save it again as UTF-8, or give --encoding."
            )
        notice(
            f"Reading {file} as {encoding}, as in {sample!r}. If that is wrong, save it as UTF-8 or give --encoding."
        )
    return encoding, text
