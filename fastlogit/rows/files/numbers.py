"""Numbers as people write them: 4,089.3 or 4.089,3, with a currency or a percent sign."""

import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

UNITS = "$€£¥₹%"
# Amounts and dates in any spelling. They must not pass for levels merely because they do not parse.
NUMBER_LIKE = re.compile(
    rf"[-+−(]?[{UNITS}]?\s?[-−(]?[.,]?\d[\d.,'’_\s]*([eE][-+]?\d+)?[-){UNITS}]{{0,2}}"
    r"|(\d{4}-\d\d-\d\d|\d+[-/]\w+[-/]\d+|\d\d? [A-Za-z]{3,9} \d{4})([ T]\d.*)?"
)
_OTHER = {".": ",", ",": "."}
_GLANCE = 64  # rows, which usually show the decimal mark
_SPACES = " \xa0\u202f\u2009"


def decimal_marks(columns: Mapping[str, pa.ChunkedArray], known: str | None, commas: bool) -> dict[str, str]:
    """Each column's decimal mark, where it shows one or the rest of the file agrees on one."""
    # Compiling a pattern for each of thousands of columns would take longer than parsing them.
    marked = {name: texts for name, texts in columns.items() if contains(texts, ".") or contains(texts, ",")}
    marks = {
        name: mark for name, texts in marked.items() if (mark := _shown(texts[:_GLANCE]) or _shown(texts))
    }
    if len(shown := {*marks.values(), known} - {None}) == 1:
        return dict.fromkeys(columns, str(shown.pop()))
    # Between commas, 1.234 is doubted only beside a number such as 987.
    pointed = [name for name, texts in marked.items() if commas and not _matches(texts, r"^[^.]*\d[^.]*$")]
    return {name: "." for name in pointed if contains(columns[name], ".")} | marks


def _shown(texts: pa.ChunkedArray) -> str | None:
    """The mark of a number that has one meaning, as 1,234 has not."""
    for mark, other in _OTHER.items():
        no_thousands = rf"(^|[^\d.,])(0?|\d{{4,}})[{mark}]\d+|[{mark}](\d\d?|\d{{4,}}|\d+[eE][-+]?\d+)"
        grouped = rf"\d[{other}'’{_SPACES}]\d{{3}}[{mark}]\d+|[{other}]\d{{2,3}}[{other}]\d{{3}}"
        if _matches(texts, rf"({no_thousands}|{grouped})[^\d.,]*$"):
            return mark
    return None


def contains(texts: pa.ChunkedArray, text: str) -> bool:
    return bool(pc.any(pc.match_substring(texts, text)).as_py())


def _matches(texts: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def plainly(texts: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    """Without units and thousands separators. What is doubtful is left in a form that does not parse."""
    unit = f"[{_SPACES}]*[{UNITS}][{_SPACES}]*"
    texts = pc.replace_substring_regex(texts, rf"^([-+−(]?){unit}|{unit}(\)?)$", r"\1\2")
    texts = pc.replace_substring_regex(texts, r"^(?:\((\d.*)\)|(\d.*)-|−(.*))$", r"-\1\2\3")
    between = f"[{_OTHER.get(decimal or '', '')}'’{_SPACES}]"
    grouped = pc.match_substring_regex(
        texts, rf"^[-+]?[1-9]\d?\d?({between}\d\d\d?)*{between}\d{{3}}([{decimal or '.'}]\d*)?$"
    )
    texts = pc.if_else(grouped, pc.replace_substring_regex(texts, between, ""), texts)
    texts = texts if decimal == "." else pc.replace_substring(texts, ".", "?")
    return pc.replace_substring(texts, ",", ".") if decimal == "," else texts


def first_unparsed(texts: pa.ChunkedArray) -> int:
    low, high = 0, len(texts)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            texts[low:middle].cast(pa.float64())
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
