"""What reading a part shows about its columns, and only all the parts together can settle."""

from dataclasses import dataclass, field

from fastlogit.inputs.row_numbers import Numbering


@dataclass
class Notes:
    refused: dict[str, str] = field(default_factory=dict)  # columns that were not read, with the reason
    parsed: set[str | None] = field(default_factory=set)  # text that was read as numbers; None is y
    marks: dict[tuple[str | None, str], None] = field(default_factory=dict)  # each of their marks, in order
    numberings: dict[str, Numbering | None] = field(default_factory=dict)

    def merged(self, other: "Notes") -> "Notes":
        numberings = self.numberings | other.numberings
        for name in self.numberings.keys() & other.numberings.keys():
            mine, theirs = self.numberings[name], other.numberings[name]
            numberings[name] = mine and theirs and mine.merge(theirs)
        return Notes(
            other.refused | self.refused, self.parsed | other.parsed, self.marks | other.marks, numberings
        )

    def row_numbers(self) -> list[str]:
        return [name for name, found in self.numberings.items() if found and found.counts_rows(name)]
