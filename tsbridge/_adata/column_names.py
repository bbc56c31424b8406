"""What the name of a sample column says that it holds."""

import re

_names = str.split

SUBJECT = _names(
    "subject subj patient pt donor individual indiv participant volunteer person animal mouse rat pig monkey "
    "macaque dog cow sheep horse ptid pid usubjid subjid"
)
SPECIMEN = _names("specimen sample biosample biopsy origident")
CONDITION = _names("group condition treatment genotype strain tissue celltype arm dose drug diet stim stimulation")
REPEAT = _names(
    "replicate rep techrep technical duplicate repeat well run lane injection flowcell aliquot library "
    "batch plate chip array slide"
)
BATCH = _names(
    "batch plate chip slide run lane flowcell lot kit pool block site center centre cohort cage litter operator "
    "experiment replicate rep barcode plex"
)
MEASURE = _names("age bmi weight height rin score")
_FILLERS = _names("id no nr num number name code ch years yrs")


def words(name: object) -> list[str]:
    """Those of "libBatch_2" are lib, batch and 2."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold())


def names_a(kind: list[str], name: object) -> bool:
    """By its last word, so that "donor_id" names a subject and "donor_age" does not."""
    kept = [word for word in words(name) if not word.isdigit() and word not in _FILLERS]
    return bool(kept) and any(word in kind for word in (kept[-1], kept[-1].removesuffix("id"), "".join(kept)))
